#include "formats/qairt/decoder_graph.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/error.h"
#include "formats/limits.h"

namespace triga::qairt {
namespace {

constexpr auto kDecoderInputs = std::to_array<std::pair<std::string_view, Role>>({
    {"input_ids", Role::kTokenIds},
    {"input_embeds", Role::kEmbeddings},
    {"inputs_embeds", Role::kEmbeddings},
    {"attention_mask", Role::kMask},
    {"position_ids_cos", Role::kCos},
    {"position_ids_sin", Role::kSin},
    {"visual_pos_masks", Role::kMediaMask},
});

bool is_cached(const TensorSpec& tensor) { return tensor.role == Role::kKey || tensor.role == Role::kValue; }

// Whether it carries the tokens into a graph, or out of it.
bool carries_tokens(const TensorSpec& tensor) {
  return tensor.role == Role::kTokenIds || tensor.role == Role::kEmbeddings || tensor.role == Role::kHidden ||
         tensor.role == Role::kLogits;
}

// Leaves kHidden to a name that it does not know.
void take_role_from_name(TensorSpec& tensor, bool is_output) {
  const auto try_numbered = [&](Role role, std::string_view before, std::string_view after) {
    if (const std::optional<size_t> layer = number_between(tensor.name, before, after)) {
      tensor.role = role;
      tensor.layer = *layer;
    }
  };
  try_numbered(Role::kKey, "past_key_", is_output ? "_out" : "_in");
  try_numbered(Role::kValue, "past_value_", is_output ? "_out" : "_in");
  if (is_output) {
    if (tensor.name == "logits") tensor.role = Role::kLogits;
    return;
  }
  try_numbered(Role::kDeepRows, "deepstack_visual_embeds_", "");
  for (const auto& [name, role] : kDecoderInputs) {
    if (tensor.name == name) tensor.role = role;
  }
}

// The hidden state is named after the node at which the model was cut, so it is what is left over.
void assign_roles(std::string_view where, std::vector<TensorSpec>& tensors, bool is_output) {
  for (TensorSpec& tensor : tensors) take_role_from_name(tensor, is_output);
  const auto likeness = [](const TensorSpec& tensor) {
    if (!carries_tokens(tensor)) return 0;
    if (tensor.role != Role::kHidden) return 3;
    return tensor.shape.size() == 3 && tensor.name.find("_state_") == std::string::npos ? 2 : 1;
  };
  const TensorSpec& carrier = *std::ranges::max_element(tensors, {}, likeness);
  if (!carries_tokens(carrier)) {
    fail(ErrorKind::kInvalidFile, "{}: it {} nor a hidden state", where,
         is_output ? "gives neither logits" : "takes neither input_ids, embeddings");
  }
  std::set<std::pair<Role, size_t>> seen;
  for (const TensorSpec& tensor : tensors) {
    if ((carries_tokens(tensor) && &tensor != &carrier) || !seen.emplace(tensor.role, tensor.layer).second)
      refuse_unknown_tensor(where, tensor, is_output);
    if (tensor.layer >= kMaxLayers) {
      fail(ErrorKind::kLimitExceeded, "{}: {} is past the limit of {} layers", where, quote(tensor.name),
           kMaxLayers);
    }
  }
}

// Some tensors are of no use without others.
void check_companions(std::string_view where, const GraphSpec& graph) {
  const auto expect = [&](const TensorSpec& tensor, const TensorSpec* other, std::string_view name) {
    if (other == nullptr)
      fail(ErrorKind::kInvalidFile, "{}: it has {}, but no {}", where, quote(tensor.name), name);
  };
  const auto check = [&](const TensorSpec& tensor) {
    const auto input = [&](Role role) { return find_role(graph.inputs, role); };
    if (tensor.role == Role::kCos) expect(tensor, input(Role::kSin), "position_ids_sin");
    if (tensor.role == Role::kSin) expect(tensor, input(Role::kCos), "position_ids_cos");
    if (tensor.role == Role::kDeepRows) expect(tensor, input(Role::kMediaMask), "visual_pos_masks");
    if (!is_cached(tensor)) return;
    expect(tensor, input(Role::kMask), "attention_mask");
    for (const Role role : {Role::kKey, Role::kValue}) {
      const std::string stem = fmt::format("past_{}_{}", role == Role::kKey ? "key" : "value", tensor.layer);
      expect(tensor, find_role(graph.inputs, role, tensor.layer), stem + "_in");
      expect(tensor, find_role(graph.outputs, role, tensor.layer), stem + "_out");
    }
  };
  std::ranges::for_each(graph.inputs, check);
  std::ranges::for_each(graph.outputs, check);
}

GraphSize read_graph_size(const DecoderGraph& graph) {
  const TensorSpec& source = graph.source();
  const size_t rows = source.values() / (source.role == Role::kTokenIds ? 1 : source.shape.back());
  GraphSize size{.rows = checked_size(graph.where, "the number of tokens in " + quote(source.name),
                                      static_cast<int64_t>(rows), kMaxGraphRows)};
  if (const TensorSpec* mask = find_role(graph.graph.inputs, Role::kMask)) {
    size.context = checked_size(graph.where, "the width of attention_mask",
                                static_cast<int64_t>(mask->shape.back()), kMaxGraphContext);
    if (size.context <= size.rows) {
      fail(ErrorKind::kInvalidFile,
           "{}: attention_mask has {} columns, which leave no past beside the {} tokens of {}", graph.where,
           size.context, size.rows, quote(source.name));
    }
  }
  return size;
}

void learn_sizes(std::string_view where, const TensorSpec& tensor, DecoderSizes& sizes) {
  const auto learn = [&](size_t& known, std::string_view what, size_t shown, size_t limit) {
    if (known != 0) return;
    known = checked_size(where, fmt::format("the {} of {}", what, quote(tensor.name)),
                         static_cast<int64_t>(shown), limit);
  };
  if (is_cached(tensor)) {
    if (tensor.shape.size() != 4) {
      fail(ErrorKind::kInvalidFile, "{}: {} has the shape {}, but must have 4 dimensions", where,
           quote(tensor.name), describe(tensor.shape));
    }
    learn(sizes.kv_heads, "number of heads", tensor.shape[0], kMaxHeads);
    learn(sizes.head_dim, "head size", tensor.shape[tensor.role == Role::kKey ? 2 : 3], kMaxHeadDim);
  }
  const size_t width = tensor.shape.back();
  if (tensor.role == Role::kLogits) learn(sizes.vocabulary, "width", width, kMaxVocabSize);
  if (tensor.role == Role::kCos || tensor.role == Role::kSin)
    learn(sizes.rope_pairs, "width", width, kMaxHeadDim / 2);
  if (tensor.role == Role::kEmbeddings || tensor.role == Role::kHidden || tensor.role == Role::kDeepRows)
    learn(sizes.hidden, "width", width, kMaxHiddenSize);
}

Shape shape_for_role(const TensorSpec& tensor, bool is_output, const DecoderSizes& sizes, GraphSize size) {
  switch (tensor.role) {
    case Role::kTokenIds:
    case Role::kMediaMask: return {size.rows};
    case Role::kMask: return {size.rows, size.context};
    case Role::kCos:
    case Role::kSin: return {size.rows, sizes.rope_pairs};
    case Role::kKey: return {sizes.kv_heads, 1, sizes.head_dim, is_output ? size.rows : size.past()};
    case Role::kValue: return {sizes.kv_heads, 1, is_output ? size.rows : size.past(), sizes.head_dim};
    case Role::kLogits: return {size.rows, sizes.vocabulary};
    case Role::kDeepRows: return {tensor.values() / tensor.shape.back(), sizes.hidden};
    default: return {size.rows, sizes.hidden};
  }
}

void check_element(std::string_view where, TensorSpec& tensor) {
  Encoding& encoding = tensor.encoding;
  if (tensor.role == Role::kTokenIds) {
    if (encoding.element == Element::kInt32) return;
    fail(ErrorKind::kUnsupported, "{}: {} is {}, but must be int32", where, quote(tensor.name),
         name(encoding.element));
  }
  // A byte stands in for a bool.
  if (tensor.role == Role::kMediaMask && encoding.element == Element::kUint8 && !encoding.quantization)
    encoding.quantization = Quantization();
  const bool is_only_handed_on = tensor.role == Role::kHidden || is_cached(tensor);
  if (!is_only_handed_on || encoding.element == Element::kBool || encoding.element == Element::kInt32)
    expect_real_values(where, tensor);
}

}  // namespace

const TensorSpec& DecoderGraph::source() const { return *std::ranges::find_if(graph.inputs, carries_tokens); }

const TensorSpec& DecoderGraph::result() const {
  return *std::ranges::find_if(graph.outputs, carries_tokens);
}

std::vector<size_t> DecoderGraph::layers() const {
  std::vector<size_t> numbers;
  for (const TensorSpec& tensor : graph.inputs) {
    if (tensor.role == Role::kKey) numbers.push_back(tensor.layer);
  }
  std::ranges::sort(numbers);
  return numbers;
}

DecoderGraph read_decoder_graph(GraphEntry entry, DecoderSizes& sizes) {
  DecoderGraph out{std::move(entry), {}};
  GraphSpec& graph = out.graph;
  assign_roles(out.where, graph.inputs, /*is_output=*/false);
  assign_roles(out.where, graph.outputs, /*is_output=*/true);
  check_companions(out.where, graph);
  out.size = read_graph_size(out);
  for (const bool is_output : {false, true}) {
    for (TensorSpec& tensor : is_output ? graph.outputs : graph.inputs) {
      learn_sizes(out.where, tensor, sizes);
      expect_shape(out.where, tensor, shape_for_role(tensor, is_output, sizes, out.size));
      check_element(out.where, tensor);
      if (is_output && is_cached(tensor))
        expect_convertible(out.where, tensor, *find_role(graph.inputs, tensor.role, tensor.layer));
    }
  }
  return out;
}

GraphSpec resized_graph(const DecoderGraph& sample, const DecoderSizes& sizes, GraphSize size) {
  GraphSpec graph = sample.graph;
  for (const bool is_output : {false, true}) {
    for (TensorSpec& tensor : is_output ? graph.outputs : graph.inputs) {
      Shape shape = shape_for_role(tensor, is_output, sizes, size);
      while (shape.size() < tensor.shape.size()) shape.insert(shape.begin(), 1);
      tensor.shape = std::move(shape);
      check_tensor_size(sample.where, tensor);
    }
  }
  return graph;
}

void expect_convertible(std::string_view where, const TensorSpec& from, const TensorSpec& to) {
  if (passes_unchanged(from.encoding, to.encoding)) return;
  if (from.encoding.has_real_values() && to.encoding.has_real_values()) return;
  fail(ErrorKind::kInvalidFile,
       "{}: {} is {} and goes to {}, which is {}. To convert it, both need their quantization_parameters.",
       where, quote(from.name), name(from.encoding.element), quote(to.name), name(to.encoding.element));
}

}  // namespace triga::qairt
