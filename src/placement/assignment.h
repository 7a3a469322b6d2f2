// Which device runs each node, and why those on the host are there.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

namespace triga {

constexpr size_t kHost = 0;  // in Placement::devices

enum Phase : size_t { kDecode, kPrefill };
constexpr std::array kPhases = {kDecode, kPrefill};
constexpr std::string_view name(Phase phase) { return phase == kDecode ? "decode" : "prefill"; }
template <class T>
using ByPhase = std::array<T, kPhases.size()>;

// Where several hold, the first is given.
enum class Reason {
  kNone,
  kFiltered,
  kLayerLimit,
  kQuarantined,
  kRefused,
  kNoRoom,
  kFewRows,
  kCheaper,
  kDeviceFailed,
};

struct Seat {
  size_t device = kHost;
  Reason reason = Reason::kNone;  // for a node on the host, if there is an accelerator

  bool operator==(const Seat&) const = default;
};

// By node. An input runs nowhere, and has the seat {kHost, kNone}, as its memory is there.
using Assignment = std::vector<Seat>;

// By device and node: why it may not run there, or kNone. Nothing is barred from the host.
using Bars = std::vector<std::vector<Reason>>;

}  // namespace triga
