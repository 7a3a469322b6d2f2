#include "diagnose/chrome_trace.h"

#include <fmt/core.h>

namespace triga {

// Written as it goes, as a long run has millions of events. Every name is one of ours, and needs no escapes.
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
    for (const auto& [index, interval] : phase.timeline.steps) {
      const StepCost& step = phase.steps[index];
      write(step.name, step.op, interval, fmt::format(R"("device":"{}")", step.device));
    }
  }
  out << "\n]}\n";
}

}  // namespace triga
