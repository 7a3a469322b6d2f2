#pragma once

#include "placement/probe/probe_process.h"

namespace triga::probe {

// "job": "check". Checks a device on a model; placement/verify/check_messages.h has what is said.
void run_check_job(const Json& message, const ProbeMessenger& send);

}  // namespace triga::probe
