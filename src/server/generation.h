// A request's sequences, from planning to the last byte of its reply.
#pragma once

#include <memory>

#include "server/job.h"
#include "server/metrics.h"
#include "server/worker_pool.h"

namespace triga::server {

// For a task that runs the model. Plans on the calling thread; if any prompt is refused it throws,
// and none runs. A stream is then written on the I/O thread, and a whole reply, which may be large, by
// `writer`, a pool of one thread.
void start_generation(const std::shared_ptr<Job>& job, WorkerPool& writer, Metrics& metrics);

}  // namespace triga::server
