#include "placement/verify/sample.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "base/arithmetic.h"

namespace triga::verify {
namespace {

// Of the first sequence. The usual steps start and end outside it.
constexpr SlotRange kMediaTokens{9, 13};

// From -1 to 1. The standard distributions differ between libraries.
float signed_unit(std::mt19937& random) { return static_cast<float>(random() >> 8) * 0x1p-23F - 1; }

// As a patch of pixels or a frame of mel features is, once normalised: a level, a slow wave and some grain.
// Without the grain, its values would round alike, and the tolerances take them to round independently.
void fill_like_media(std::span<float> row, std::mt19937& random) {
  const float level = 0.55F * signed_unit(random);
  const float pace = 0.2F * signed_unit(random);
  for (size_t i = 0; i < row.size(); ++i)
    row[i] = level + 0.25F * std::sin(pace * static_cast<float>(i)) + 0.2F * signed_unit(random);
}

Matrix input_values(const Node& input, const Activations& sample, std::mt19937& random) {
  const float blank = std::get<op::Input>(input.op).blank;
  Matrix values(sample.tokens(), input.width, blank);
  for (size_t token = 0; token < sample.tokens(); ++token) {
    if (sample.is_of_encoder()) {
      fill_like_media(values.row(token), random);
    } else if (sample.policy) {
      for (float& value : values.row(token)) value = signed_unit(random);
    } else if (kMediaTokens.contains(token)) {
      // One whose blank is not 0 is a mask that keeps the text.
      for (float& value : values.row(token)) value = blank != 0 ? 0 : signed_unit(random);
    }
  }
  return values;
}

// The axes of a media token all differ.
std::vector<uint32_t> positions_on_axes(const Activations& sample) {
  std::vector<uint32_t> positions;
  for (size_t token = 0; token < sample.tokens(); ++token) {
    const bool is_media = sample.runs_whole() || kMediaTokens.contains(token);
    for (size_t axis = 0; axis < kPositionAxes; ++axis)
      positions.push_back(sample.position(token) +
                          static_cast<uint32_t>(is_media ? axis * (1 + token % 5) : 0));
  }
  return positions;
}

}  // namespace

Activations sample_for(const Graph& graph, const StageFacts& stage) {
  Activations sample{{16, 8}, {}, NodeValues(graph.nodes.size())};
  sample.policy = stage.policy;
  if (stage.runs_whole()) {
    sample.group = graph.merged_rows();
    sample.lengths = {round_up(19, sample.group), round_up(10, sample.group)};
  }
  for (const op::PagedAttention& part : graph.kv_parts()) sample.memory_slots = part.memory_slots;
  if (stage.two_way_tokens != 0 && !stage.is_encoder) sample.two_way = kMediaTokens;

  size_t vocabulary = INT32_MAX;
  for (const Node& node : graph.nodes) {
    const auto* embed = std::get_if<op::Embed>(&node.op);
    if (embed == nullptr) continue;
    size_t& limit = embed->by_position ? sample.position_limit : vocabulary;
    limit = std::min(limit, embed->table.rows());
  }
  // Vocabularies have their common tokens first. The very last one tries the far end of the table.
  std::mt19937 random(1);
  sample.token_ids.resize(sample.first_token(sample.lengths.size()));
  for (TokenId& id : sample.token_ids) id = static_cast<TokenId>(random() % ceil_div(vocabulary, 4));
  sample.token_ids.back() = static_cast<TokenId>(vocabulary - 1);

  const size_t inputs = graph.body().begin;
  for (size_t node = 0; node < inputs; ++node)
    sample.set({node}, input_values(graph.nodes[node], sample, random));
  if (inputs != 0) sample.axis_positions = positions_on_axes(sample);
  return sample;
}

KeysAndValues sample_memory(const op::PagedAttention& part, const Activations& activations, size_t sequence) {
  constexpr float kPeak = 1.7F;  // for a deviation of 1
  std::mt19937 random(static_cast<uint32_t>(1000 * sequence + part.part));
  const auto fill = [&] {
    Matrix rows(activations.memory_of(sequence), part.kv_heads * part.head_dim);
    for (float& value : rows.values) value = kPeak * signed_unit(random);
    return rows;
  };
  return {fill(), fill()};
}

}  // namespace triga::verify
