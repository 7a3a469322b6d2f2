#pragma once

#include <optional>

#include "formats/policy/policy_checkpoint.h"
#include "models/weights.h"

namespace triga {

// The weights of a policy's three parts. The backbone's and the expert's configs are a decoder's, with RoPE
// at base 10,000.
class PolicySource {
 public:
  PolicySource(const PolicyCheckpoint& checkpoint, std::optional<DType> dtype);
  PolicySource(const PolicySource&) = delete;
  PolicySource& operator=(const PolicySource&) = delete;

  const PolicyConfig& config() const { return config_; }
  WeightSource& vision() { return vision_; }
  WeightSource& backbone() { return backbone_; }
  WeightSource& expert() { return expert_; }

  // As WeightSource's.
  void finish() const;

 private:
  const PolicyConfig& config_;
  Checkpoint backbone_decoder_;
  Checkpoint expert_decoder_;
  WeightSource vision_;
  WeightSource backbone_;
  WeightSource expert_;
};

}  // namespace triga
