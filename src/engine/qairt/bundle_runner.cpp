#include "engine/qairt/bundle_runner.h"

#include <algorithm>
#include <tuple>

#include "base/error.h"

namespace triga::qairt {

size_t choose_size(std::span<const GraphSize> sizes, size_t past, size_t tokens) {
  const auto cost = [&](const GraphSize& size) {
    return std::tuple(size.past() < past, tokens - std::min(tokens, size.rows), size.rows, size.context);
  };
  return std::ranges::min_element(sizes, {}, cost) - sizes.begin();
}

BundleRunner::BundleRunner(const EngineArgs& args)
    : StepRunner(args),
      model_(dynamic_cast<BundleModel&>(*args.model)),
      cache_(dynamic_cast<BundleCache&>(*args.kv_cache).entries()),
      workspace_(dynamic_cast<BundleWorkspace&>(*args.workspace)),
      inputs_(model_.bundle(), model_.embeddings()),
      on_npu_{{model_.npu().info().id, 1}} {
  for (size_t size = 0; size < model_.bundle().sizes.size(); ++size) passes_.push_back(bind(size));
}

BundleRunner::Pass BundleRunner::bind(size_t size) const {
  const Bundle& bundle = model_.bundle();
  Pass pass;
  for (size_t index = 0; index < bundle.shards.size(); ++index) {
    const auto place = [&](const TensorSpec& tensor, bool is_output) {
      return workspace_.tensors.data() + workspace_.places.offset(index, tensor, is_output);
    };
    BoundShard& shard = pass.shards.emplace_back(BoundShard{&bundle.shards[index].graphs[size]});
    for (const TensorSpec& input : shard.spec->inputs) {
      shard.inputs.push_back(is_cached(input.role) ? cache_.memory_for(input) : place(input, false));
      if (input.role == Role::kDeepRows)
        pass.most_media_rows = std::min(pass.most_media_rows, input.values() / bundle.config.hidden_size);
    }
    std::vector<std::byte*> outputs;
    for (const TensorSpec& output : shard.spec->outputs) {
      outputs.push_back(place(output, true));
      if (is_cached(output.role)) {
        pass.new_entries.push_back({&output, outputs.back()});
        pass.caching_shards = index + 1;
      } else {
        shard.result = {&output, outputs.back()};
      }
    }
    shard.graph = model_.npu().bind(index, size, shard.inputs, outputs);
  }
  return pass;
}

void BundleRunner::check(std::span<const ScheduledSequence> sequences, const SequenceMedia& media) const {
  if (sequences.size() > 1)
    fail(ErrorKind::kInvalidArgument, "a QAIRT bundle runs one sequence in a step, not {}", sequences.size());
  const ScheduledSequence& sequence = sequences.front();
  check_tokens(sequence, media, 0, 0);
  if (sequence.tokens.size() > model_.config().context_length) {
    fail(ErrorKind::kContextOverflow, "request {} has {} tokens, and the context holds {}",
         sequence.request_id, sequence.tokens.size(), model_.config().context_length);
  }
  const std::span<const TokenId> held = cache_.tokens();
  if (!std::ranges::equal(held.first(std::min(held.size(), sequence.cached)),
                          sequence.tokens.first(sequence.cached))) {
    fail(ErrorKind::kInvalidArgument,
         "request {} has {} tokens cached, and a QAIRT bundle's cache holds only those of the sequence that "
         "ran last",
         sequence.request_id, sequence.cached);
  }
}

std::span<const float> BundleRunner::run(std::span<const ScheduledSequence> sequences, std::span<Draw> draws,
                                         std::span<const SequenceMedia> media) {
  if (sequences.empty()) return {};
  Chunk chunk{.media = media.empty() ? SequenceMedia() : media.front()};
  check(sequences, chunk.media);
  for (Draw& draw : draws) draw.wanted = false;

  const ScheduledSequence& sequence = sequences.front();
  const size_t end = sequence.tokens.size();
  const size_t first_output = end - sequence.outputs;
  const std::span logits(reinterpret_cast<float*>(workspace_.logits.data()), sequence.outputs * vocab_size());
  cache_.truncate(sequence.cached);
  for (chunk.past = sequence.cached; chunk.past < end; chunk.past += chunk.tokens.size()) {
    const size_t size = choose_size(model_.bundle().sizes, chunk.past, end - chunk.past);
    const Pass& pass = passes_[size];
    chunk.size = model_.bundle().sizes[size];
    size_t chunk_end = std::min(end, chunk.past + chunk.size.rows);
    if (const size_t from = std::max(chunk.past, chunk.media.piece.begin);
        chunk.media.piece.end > from && chunk.media.piece.end - from > pass.most_media_rows)
      chunk_end = std::min(chunk_end, from + pass.most_media_rows);
    chunk.tokens = sequence.tokens.first(chunk_end).subspan(chunk.past);

    run_chunk(pass, chunk, chunk_end > first_output);
    const auto& [spec, rows] = pass.shards.back().result;
    for (size_t slot = std::max(chunk.past, first_output); slot < chunk_end; ++slot) {
      decode(rows + (slot - chunk.past) * (spec->bytes() / chunk.size.rows), spec->encoding,
             logits.subspan((slot - first_output) * vocab_size(), vocab_size()));
    }
    cache_chunk(pass, chunk);
  }
  tally(on_npu_);
  return logits;
}

void BundleRunner::run_chunk(const Pass& pass, const Chunk& chunk, bool needs_logits) {
  cache_.lay_out(chunk.size.past());
  inputs_.start(chunk);
  PlacedTensor hidden;
  for (const BoundShard& shard :
       std::span(pass.shards).first(needs_logits ? pass.shards.size() : pass.caching_shards)) {
    for (size_t i = 0; i < shard.inputs.size(); ++i) {
      const TensorSpec& input = shard.spec->inputs[i];
      if (input.role != Role::kHidden) {
        inputs_.write(input, shard.inputs[i]);
      } else {
        TRIGA_CHECK(hidden.spec != nullptr);
        convert(hidden.data, hidden.spec->encoding, shard.inputs[i], input.encoding, input.values());
      }
    }
    shard.graph->run();
    hidden = shard.result;
  }
}

// A graph gives more entries than its own past has room for. The cache then takes the layout of the next
// token's graph, which is the likeliest to be wanted.
void BundleRunner::cache_chunk(const Pass& pass, const Chunk& chunk) {
  const std::vector<GraphSize>& sizes = model_.bundle().sizes;
  const size_t size = chunk.past + chunk.tokens.size();
  if (size > cache_.slots()) cache_.lay_out(std::max(size, sizes[choose_size(sizes, size, 1)].past()));
  cache_.append(pass.new_entries, chunk.size.rows, chunk.tokens);
}

}  // namespace triga::qairt
