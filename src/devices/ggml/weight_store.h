// The constants of a device's programs: weights, which they share, and each node's small vectors.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "devices/ggml/weight_forms.h"

namespace triga::bridge {

// What a node reads beside its inputs. Any may be null.
struct NodeConstants {
  static constexpr size_t kMostTensors = 1 + kPositionAxes;  // that one node has

  std::array<ggml_tensor*, 3> weights{};  // as stacks_of() gives them
  // F32: a bias; a norm's scale and bias; a convolution's taps, by column, and its bias; a delta rule's rates
  // and biases; or what RoPE divides positions by, for all pairs and then for each axis's alone.
  std::array<ggml_tensor*, kMostTensors> vectors{};
};

struct SegmentConstants {
  std::vector<NodeConstants> nodes;  // from the segment's first
  std::vector<std::shared_ptr<Allocation>> owners;
};

class WeightStore {
 public:
  explicit WeightStore(Accelerator& device) : device_(device), forms_(device) {}

  // With no memory, for asking about. Empty if the device can hold the node's weight in no form.
  std::optional<NodeConstants> stand_ins(TensorArena& arena, const Graph& graph, Value value);

  size_t bytes(const Weight& weight) const;

  // Whether a weight has been freed since the last call.
  bool forget_freed();

  // Uploads what no living program holds yet. Call forget_freed() first.
  SegmentConstants hold(const Graph& graph, Segment segment);

 private:
  // A tied table has two copies only if its two uses need different forms.
  using Key =
      std::tuple<std::vector<Weight::Key>, DType, ggml_backend_buffer_type_t, std::optional<WeightUse>>;
  struct Held {
    ggml_tensor* tensor = nullptr;
    std::weak_ptr<Allocation> owner;
    std::weak_ptr<const Storage> source;  // once it is gone, the key may be another weight's
  };

  WeightForm form_for(const Node& node, const WeightStack& stack);
  // True the first time, so that the user is told once what becomes of each kind of grouped weight.
  bool is_news(const Grouping& grouping, std::optional<DType> held_as);

  Accelerator& device_;
  WeightForms forms_;
  std::set<std::tuple<size_t, std::string, std::optional<DType>>> told_;
  std::map<Key, Held> held_;
};

}  // namespace triga::bridge
