// The memory of a policy's calls, which later ones use again.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "capi/returned.h"
#include "triga/policy.h"
#include "triga/triga.h"

namespace triga::capi {

class PredictionPool {
  struct Memory;

 public:
  // One call's. Its memory goes back when it ends, or if it was handed over at triga_free.
  class Prediction {
   public:
    explicit Prediction(PredictionPool& pool);
    ~Prediction();
    Prediction(const Prediction&) = delete;
    Prediction& operator=(const Prediction&) = delete;

    // It points into this, and to the caller's arrays.
    Observation read(const triga_observation* observation);
    ActionChunk& chunk();
    // Nothing may be called after it.
    const triga_action_chunk* hand_over(const PolicyInfo& info);

   private:
    std::shared_ptr<Memory> memory_;
  };

 private:
  std::shared_ptr<Memory> take();

  std::mutex mutex_;
  std::vector<std::shared_ptr<Memory>> kept_;
};

}  // namespace triga::capi
