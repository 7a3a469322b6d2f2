#include "formats/gguf_checkpoint.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "formats/config_rules.h"
#include "formats/gguf_config.h"
#include "formats/limits.h"
#include "formats/tensor_names.h"

namespace triga {
namespace {

const Family& read_family(const GgufFile& file, std::span<const std::string> architectures) {
  if (const std::string_view type = file.string("general.type").value_or("model"); type != "model") {
    fail(ErrorKind::kUnsupported, "{} is not a model: its general.type is {}", file.name(), quote(type));
  }
  const std::optional<std::string_view> name = file.string("general.architecture");
  if (!name) fail(ErrorKind::kInvalidFile, "{}: general.architecture is missing", file.name());
  return find_family(file.name(), &Family::gguf_architecture, *name, architectures);
}

size_t read_vocab_size(const Checkpoint& checkpoint) {
  const Tensor& embedding = checkpoint.tensors.find(kEmbeddingKey)->second;
  if (embedding.shape.size() != 2) {
    fail(ErrorKind::kInvalidFile, "{}: tensor {} has the shape {}, but must be a matrix", checkpoint.name,
         quote(embedding.name), describe(embedding.shape));
  }
  return checked_size(checkpoint.name, "the size of the vocabulary", static_cast<int64_t>(embedding.rows()),
                      kMaxVocabSize);
}

// The converter stores llama3 scaling as its result: what each frequency is divided by.
void move_divisors_to_config(Checkpoint& checkpoint) {
  const auto node = checkpoint.tensors.extract("rope_freqs.weight");
  if (node.empty()) return;
  const Tensor& tensor = node.mapped();
  const Shape expected = {checkpoint.config.layers.front().rope.rotary_dim / 2};
  if (tensor.shape != expected) {
    fail(ErrorKind::kInvalidFile, "{}: tensor {} has the shape {}, not {}", checkpoint.name,
         quote(tensor.name), describe(tensor.shape), describe(expected));
  }
  const std::vector<float> divisors = tensor.to_floats();
  for (const float divisor : divisors) {
    checked_number(checkpoint.name, "a value of rope_freqs.weight", divisor, kRopeTuningRange);
  }
  for (LayerConfig& layer : checkpoint.config.layers) layer.rope.frequency_divisors = divisors;
}

}  // namespace

Checkpoint read_gguf_checkpoint(std::span<const GgufFile> parts, const CheckpointOptions& options) {
  const GgufFile& first = parts.front();
  const Family& family = read_family(first, options.architectures);
  std::vector<Tensor> stored;
  for (const GgufFile& part : parts) std::ranges::move(part.tensors(), std::back_inserter(stored));
  if (stored.empty()) {
    fail(ErrorKind::kInvalidFile, "{} holds no weights, only metadata such as a vocabulary", first.name());
  }

  Checkpoint checkpoint{first.name(), read_gguf_config(first, family)};
  checkpoint.tensors = key_tensors(first.name(), std::move(stored), key_for_gguf_name);
  complete_embeddings(first.name(), checkpoint.tensors, /*tied=*/true);  // a GGUF ties by leaving one out
  if (checkpoint.config.pooling) checkpoint.tensors.erase(std::string(kHeadKey));
  checkpoint.config.vocab_size = read_vocab_size(checkpoint);
  move_divisors_to_config(checkpoint);
  for (const GgufFile& part : parts) part.evict_header();
  return checkpoint;
}

}  // namespace triga
