// The calls that a phase made to each accelerator.
#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "diagnose/phase_profile.h"

namespace triga {

struct CallSummary {
  std::string device;
  size_t calls = 0;
  double seconds = 0;
  size_t nodes = 0;                 // of all the calls together
  size_t most_nodes = 0;            // in one call
  std::map<size_t, size_t> chains;  // by length: how many were run
  CallReport reports;               // summed
};

// In the order in which the devices were first called.
std::vector<CallSummary> summarize_calls(const PhaseProfile& phase);

struct CallPart {
  std::string_view name;
  std::optional<double> CallReport::* seconds;
};

inline constexpr std::array<CallPart, 5> kCallParts = {{{"quantize", &CallReport::quantize},
                                                        {"copy", &CallReport::copy},
                                                        {"submit", &CallReport::submit},
                                                        {"compute", &CallReport::compute},
                                                        {"dequantize", &CallReport::dequantize}}};

// A part stays empty until a call tells it.
void add_report(CallReport& sum, const CallReport& call);

}  // namespace triga
