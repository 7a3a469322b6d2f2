#include "engine/qairt/bundle_memory.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "engine/options.h"

namespace triga::qairt {
namespace {

constexpr size_t kTensorAlignment = 128;  // a vector of Hexagon's

// By default one run of the prefill graph.
size_t step_tokens_of(const Bundle& bundle, const LLMOptions& options) {
  const size_t given = options.scheduler_config.max_num_batched_tokens;
  return given != 0 ? given : bundle.sizes.back().rows;
}

std::string_view kv_element_name(const Bundle& bundle) {
  for (const Binary& shard : bundle.shards) {
    const std::vector<TensorSpec>& inputs = shard.graphs.front().inputs;
    if (const auto key = std::ranges::find(inputs, Role::kKey, &TensorSpec::role); key != inputs.end())
      return name(key->encoding.element);
  }
  return "no";
}

}  // namespace

BundleCache::BundleCache(BundleModel& owner, const LLMOptions& options)
    : KVCache(owner),
      entries_(owner.bundle()),
      plan_{.sizes = {.blocks = owner.config().context_length}, .sequences = 1, .is_contiguous = true},
      costs_{.block = HostCache::token_bytes(owner.bundle())},
      dtype_name_(kv_element_name(owner.bundle())) {
  check_context(owner.bundle(), options);
}

TensorPlaces::TensorPlaces(const Bundle& bundle) {
  const auto make_room = [&](size_t shard, const TensorSpec& tensor, bool is_output) {
    size_t& bytes = offsets_[{shard, is_output, tensor.role, tensor.layer}];
    bytes = std::max(bytes, tensor.bytes());
  };
  for (size_t shard = 0; shard < bundle.shards.size(); ++shard) {
    for (const GraphSpec& graph : bundle.shards[shard].graphs) {
      for (const TensorSpec& input : graph.inputs) {
        if (!is_cached(input.role)) make_room(shard, input, false);
      }
      for (const TensorSpec& output : graph.outputs) make_room(shard, output, true);
    }
  }
  for (auto& [key, place] : offsets_) bytes_ += round_up(std::exchange(place, bytes_), kTensorAlignment);
}

BundleWorkspace::BundleWorkspace(BundleModel& owner, const LLMOptions& options)
    : Workspace(owner, options, step_tokens_of(owner.bundle(), options)),
      places(owner.bundle()),
      tensors(places.bytes(), "the graphs' tensors") {}

size_t most_bytes(const Bundle& bundle, const LLMOptions& options) {
  const size_t output_rows = std::min(step_tokens_of(bundle, options), max_output_rows(options));
  return binary_bytes(bundle) + HostCache::token_bytes(bundle) * bundle.config.context_length +
         TensorPlaces(bundle).bytes() + output_rows * bundle.config.vocab_size * sizeof(float);
}

}  // namespace triga::qairt
