// What a model computes, with the number of tokens left open. Built once, by a Builder.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/ops.h"

namespace triga {

// The result of one node.
struct Value {
  size_t node = 0;

  bool operator==(const Value&) const = default;
};

// Whether a value has a row for each token of a batch, or only for those whose results are wanted.
enum class Rows { kTokens, kOutputs };

struct Node {
  std::string name;  // unique, such as "layers.3.attn.q_proj"
  Op op;
  std::vector<Value> inputs;
  Rows rows = Rows::kTokens;
  size_t width = 0;
  std::vector<size_t> readers;  // the nodes that take this one as an input, in order

  std::string_view op_name() const;
  const Weight* weight() const;                // of an embed or a linear; else nullptr
  std::vector<const Weight*> weights() const;  // all of its matrices
  std::optional<StatePart> state() const;
};

// Consecutive nodes [begin, end).
struct Segment {
  size_t begin = 0;
  size_t end = 0;

  size_t size() const { return end - begin; }
  bool contains(size_t node) const { return begin <= node && node < end; }
};

struct Graph {
  std::vector<Node> nodes;  // inputs first; every node after those that it reads; the result last

  const Node& operator[](Value value) const { return nodes[value.node]; }
  Value result() const { return {nodes.size() - 1}; }

  // Every node but the inputs.
  Segment body() const;

  // The op of each attention node, by its part of the KV cache.
  std::vector<op::PagedAttention> kv_parts() const;
  // By number.
  std::vector<StatePart> state_parts() const;

  // In an encoder: how many rows make one of its result. Its batches want the first row of each such run.
  size_t merged_rows() const;

  // Whether something after `segment` needs this value of it.
  bool escapes(Value value, Segment segment) const;
};

}  // namespace triga
