#include "diagnose/chrome_trace.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/json.h"
#include "diagnose/call_summary.h"

namespace triga {
namespace {

std::string call_args(const StepCost& step, const CallReport& call) {
  std::string args =
      fmt::format(R"(,"nodes":{},"chains":{},"submits":{},"bytes_in":{},"bytes_out":{})", step.nodes.size(),
                  dump_json(step.chains), call.submits, call.bytes_in, call.bytes_out);
  for (const CallPart& part : kCallParts) {
    if (const auto& seconds = call.*part.seconds)
      args += fmt::format(R"(,"{}_us":{:.3f})", part.name, 1e6 * *seconds);
  }
  return args;
}

}  // namespace

// Written as it goes, as a long run has millions of events. Every name but a device's is one of ours, and
// needs no escapes.
void write_chrome_trace(std::ostream& out, std::span<const PhaseProfile> phases) {
  const auto write = [&](std::string_view name, std::string_view category, Interval interval,
                         std::string_view args = "") {
    out << ",\n"
        << fmt::format(
               R"({{"name":"{}","cat":"{}","ph":"X","pid":1,"tid":1,"ts":{:.3f},"dur":{:.3f},"args":{{{}}}}})",
               name, category, 1e6 * interval.start, 1e6 * interval.seconds, args);
  };
  out << R"({"traceEvents":[{"name":"process_name","ph":"M","pid":1,"args":{"name":"triga"}})";
  for (const PhaseProfile& phase : phases) {
    write(phase.name, "phase", phase.interval);
    for (const auto& [name, interval] : phase.timeline.engine) write(name, "engine", interval);
    auto report = phase.timeline.reports.begin();
    for (const auto& [index, interval] : phase.timeline.steps) {
      const StepCost& step = phase.steps[index];
      const std::string call = step.cost.offloaded ? call_args(step, *report++) : "";
      write(step.name, step.op, interval, fmt::format(R"("device":{}{})", dump_json(step.device), call));
    }
  }
  out << "\n]}\n";
}

}  // namespace triga
