#include "placement/verify/supervisor.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"

namespace triga::verify {
namespace {

constexpr size_t kMaxDeaths = 6;

std::string_view verb(const Death& death) {
  if (death.kind == Fault::Kind::kCrash) return "crashed";
  return death.kind == Fault::Kind::kHang ? "hung" : "failed";
}

std::optional<Death> survive(const Attempt& attempt, const CheckLog& so_far, const Listener& listener) {
  try {
    return attempt(so_far, listener);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDevice) throw;
    return Death{Fault::Kind::kError, error.what()};
  }
}

// Gives why the device is unusable, or nothing.
std::string run_attempts(const Graph& graph, CheckLog& log, const Attempt& attempt) {
  for (size_t deaths = 1;; ++deaths) {
    Entered last;
    const std::optional<Death> death = survive(attempt, CheckLog(log), [&](const Event& event) {
      if (const auto* entered = std::get_if<Entered>(&event)) last = *entered;
      log.add(event);
    });
    if (!death || last.stage == Stage::kDone) return {};
    if (last.stage == Stage::kOnHost) {
      fail(ErrorKind::kDevice, "the check {} while the CPU was computing ({})", verb(*death), death->detail);
    }
    if (last.stage == Stage::kOpening)
      return fmt::format("it {} as it was opened ({})", verb(*death), death->detail);
    if (last.stage == Stage::kWholeOutput)
      return fmt::format("it {} on the whole model ({})", verb(*death), death->detail);

    Finding& finding = last.suspect;
    log_debug("the device {} at {} {}", verb(*death), graph.nodes[finding.nodes.end - 1].name,
              finding.detail);
    // If there is a finding already, it died on a form of these nodes that only bisection tries.
    if (log.finding_on(finding.nodes) == nullptr) {
      finding.kind = death->kind;
      finding.detail += fmt::format(" ({})", death->detail);
      log.add(finding);
    }
    if (deaths == kMaxDeaths) return fmt::format("it crashed, hung or failed {} times in one check", deaths);
  }
}

}  // namespace

Report supervise(const Graph& graph, ModelCheck::Depth depth, const Attempt& attempt) {
  CheckLog log(graph, depth);
  Report report;
  report.check.depth = depth;
  report.check.unusable = run_attempts(graph, log, attempt);
  report.check.faults = log.faults();
  report.output = log.output();
  if (report.check.unusable.empty() && report.output && !report.output->passed()) {
    report.check.unusable =
        fmt::format("the model's output is off by {:.2g} where {:.2g} is allowed, and no quarantine cures it",
                    report.output->error, report.output->tolerance);
  }
  const auto count = [&](Segment nodes) {
    ++(nodes.size() == 1 ? report.nodes_tried : report.windows_tried);
  };
  for (const Finding& finding : log.findings()) count(finding.nodes);
  for (const Passed& pass : log.passes()) {
    count(pass.nodes);
    report.closest = std::max(report.closest, pass.share);
  }
  return report;
}

}  // namespace triga::verify
