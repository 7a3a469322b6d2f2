// triga-probe: does one job for its parent, in a process that a driver is free to bring down.
#include <cstdio>
#include <string>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "placement/probe/bundle_job.h"
#include "placement/probe/measured_costs.h"
#include "placement/probe/survey.h"
#include "platform/child_process.h"
#include "platform/dynamic_library.h"
#include "probe/check_job.h"

namespace triga::probe {
namespace {

void run_job(const Json& job, const ProbeMessenger& send) {
  const std::string kind = job.value("job", "");
  if (kind == "survey") return run_survey_job(job, send);
  if (kind == "costs") return run_costs_job(job, send);
  if (kind == "check") return run_check_job(job, send);
  if (kind == "bundle") return qairt::run_bundle_job(job, send);
  fail(ErrorKind::kInvalidArgument, "triga-probe has no job {}", quote(kind));
}

}  // namespace
}  // namespace triga::probe

int main(int argc, char** argv) {
  if (argc != 2 || !triga::ParentProcess::exists()) {
    std::fputs("error: triga-probe is for Triga to start. Try \"triga devices\" or \"triga verify\".\n",
               stderr);
    return 2;
  }
  // Or else ggml starts a debugger when it aborts, whose output buries the reason.
  triga::set_env("GGML_NO_BACKTRACE", "1");
  return triga::serve_probe(argv[1], triga::probe::run_job);
}
