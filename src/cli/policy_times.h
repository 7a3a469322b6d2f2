// How bench and profile show the times of a robot policy.
#pragma once

#include <string>

#include "base/json.h"
#include "cli/policy_loading.h"
#include "diagnose/policy_bench.h"

namespace triga::cli {

// With what ran, the time to load, and the peak memory so far.
Json times_json(const PolicyTimes& times, const LoadedPolicy& loaded);
std::string times_table(const PolicyTimes& times, const LoadedPolicy& loaded);

// All of `triga bench` for a policy.
void bench_policy(const PolicyOptions& policy, const BenchCommand& command, const CommonOptions& options);

}  // namespace triga::cli
