// Which of a device's limits bounds some work, and how near to it a run came.
#pragma once

#include <string>

#include "devices/device.h"
#include "diagnose/phase_profile.h"

namespace triga {

// Steps run one after another, each bound by one limit. A share is the time that the steps bound by that
// limit would take at it, over the time that all of them took.
struct Verdict {
  double memory_share = 0;
  double arithmetic_share = 0;  // with each type of operation at its own peak

  bool bound_by_memory() const { return memory_share >= arithmetic_share; }
  double share() const { return memory_share + arithmetic_share; }
};

// The limits are the host's, so a cost that is offloaded in any part has shares of 0.
Verdict judge(const Cost& cost, const DeviceLimits& limits);

// Such as "decode: bound by memory, 91% of 22 GB/s". Past 100% it goes on to say why. Of a phase
// that is partly offloaded it judges the rest, and says so.
std::string describe_verdict(const PhaseProfile& phase, const DeviceLimits& limits);

}  // namespace triga
