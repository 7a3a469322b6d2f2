#include "text/reply/output.h"

#include <random>

#include <fmt/core.h>

namespace triga::reply {
namespace {

// Not from the request's seed: clients key results by id across a whole conversation.
std::string new_call_id() {
  std::random_device source;
  return fmt::format("call_{:08x}{:08x}{:08x}", source(), source(), source());
}

}  // namespace

void Output::begin_call(std::string_view name) {
  parts_.push_back({call_count_++, new_call_id(), std::string(name)});
}

std::string& Output::arguments() {
  if (parts_.empty()) parts_.push_back({call_count_ - 1});
  return parts_.back().arguments;
}

Piece Output::piece() {
  deltas_.clear();
  for (const CallPart& part : parts_) {
    if (part.name.empty() && part.arguments.empty()) continue;
    deltas_.push_back({part.index, part.id, part.name, part.arguments});
  }
  return {reasoning_, content_, deltas_};
}

void Output::clear() {
  reasoning_.clear();
  content_.clear();
  parts_.clear();
}

}  // namespace triga::reply
