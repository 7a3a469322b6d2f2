#include "engine/counting_npu.h"

#include <cmath>
#include <map>
#include <numeric>

#include "base/error.h"

namespace triga::test {
namespace {

using qairt::Role;

constexpr int kModulus = 50021;
constexpr double kSlowestTurn = 0.01;  // a position's angle, in the second pair of a head of 4

// Never 0. `column` counts through all heads.
int counted_entry(CountedToken token, Role role, size_t layer, size_t column) {
  return 1 + (token.id * 7 + token.position * 3 + static_cast<int>(role) * 11 +
              static_cast<int>(layer * 13 + column * 5)) %
                 97;
}

int count_in(int sum, int entry) { return (sum * 31 + entry) % kModulus; }

float counted_logit(int sum, size_t token) {
  return static_cast<float>((sum + 1) * static_cast<int>(token + 17) % 997 - 400);
}

}  // namespace

std::vector<float> counted_logits(const BundleSketch& sketch, std::span<const CountedToken> tokens) {
  int sum = 0;
  for (size_t layer = 0; layer < std::reduce(sketch.layers.begin(), sketch.layers.end()); ++layer) {
    for (const CountedToken token : tokens) {
      for (size_t column = 0; column < sketch.heads * sketch.head_dim; ++column) {
        for (const Role role : {Role::kKey, Role::kValue})
          sum = count_in(sum, counted_entry(token, role, layer, column));
      }
    }
  }
  std::vector<float> logits(sketch.vocabulary);
  for (size_t token = 0; token < logits.size(); ++token) logits[token] = counted_logit(sum, token);
  return logits;
}

// A hidden row is the token's id and the sum so far. An embedding is the id, and a deep row adds to it.
class CountingNpu::Graph final : public qairt::BoundGraph {
 public:
  Graph(CountingNpu& npu, size_t shard, size_t size, std::span<std::byte* const> inputs,
        std::span<std::byte* const> outputs)
      : npu_(npu),
        run_{shard, npu.bundle_.sizes[size]},
        spec_(npu.bundle_.shards[shard].graphs[size]),
        inputs_(inputs.begin(), inputs.end()),
        outputs_(outputs.begin(), outputs.end()) {}

  void run() override {
    npu_.runs.push_back(run_);
    if (npu_.runs.size() - 1 == npu_.failing_run) fail(ErrorKind::kDevice, "the NPU was reset");
    read_inputs();
    for (const qairt::TensorSpec& output : spec_.outputs)
      out_[{output.role, output.layer}].resize(output.values());
    std::vector<int> ids = token_ids();
    std::vector<int> sums(ids.size());
    for (size_t row = 0; row < ids.size() && run_.shard != 0; ++row)
      sums[row] = whole(in(Role::kHidden)[row * sketch().hidden + 1]);
    for (const qairt::TensorSpec& input : spec_.inputs) {
      if (input.role == Role::kKey) attend(input.layer, ids, sums);
    }
    write_outputs(ids, sums);
  }

 private:
  static int whole(double value) { return static_cast<int>(std::lround(value)); }
  const BundleSketch& sketch() const { return npu_.sketch_; }
  const std::vector<float>& in(Role role, size_t layer = 0) const { return in_.at({role, layer}); }

  void read_inputs() {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const qairt::TensorSpec& input = spec_.inputs[i];
      std::vector<float>& values = in_[{input.role, input.layer}];
      values.resize(input.values());
      if (input.role == Role::kTokenIds) {
        std::copy_n(reinterpret_cast<const int32_t*>(inputs_[i]), values.size(), values.begin());
      } else {
        decode(inputs_[i], input.encoding, values);
      }
    }
  }

  std::vector<int> token_ids() const {
    const std::vector<float>& first = in(spec_.inputs.front().role);
    std::vector<int> ids(run_.size.rows);
    size_t deep_row = 0;
    for (size_t row = 0; row < ids.size(); ++row) {
      ids[row] = whole(first[row * first.size() / ids.size()]);
      if (in_.contains({Role::kMediaMask, 0}) && in(Role::kMediaMask)[row] != 0)
        ids[row] += whole(in(Role::kDeepRows).at(deep_row++ * sketch().hidden));
    }
    return ids;
  }

  size_t index_of(Role role, size_t column, size_t token, size_t tokens) const {
    const size_t width = sketch().head_dim;
    return role == Role::kKey ? column * tokens + token
                              : (column / width * tokens + token) * width + column % width;
  }

  void attend(size_t layer, const std::vector<int>& ids, std::vector<int>& sums) {
    const size_t rows = run_.size.rows;
    const size_t past = run_.size.past();
    const auto for_each_entry = [&](auto use) {
      for (size_t column = 0; column < sketch().heads * sketch().head_dim; ++column) {
        for (const Role role : {Role::kKey, Role::kValue}) use(role, column);
      }
    };
    for (size_t row = 0; row < rows; ++row) {
      const int position =
          whole(std::atan2(in(Role::kSin)[2 * row + 1], in(Role::kCos)[2 * row + 1]) / kSlowestTurn);
      for_each_entry([&](Role role, size_t column) {
        out_[{role, layer}][index_of(role, column, row, rows)] =
            static_cast<float>(counted_entry({ids[row], position}, role, layer, column));
      });
      for (size_t slot = 0; slot < run_.size.context; ++slot) {
        const bool is_seen = in(Role::kMask)[row * run_.size.context + slot] > -99;
        for_each_entry([&](Role role, size_t column) {
          const int entry =
              whole(slot < past ? in(role, layer)[index_of(role, column, slot, past)]
                                : out_[{role, layer}][index_of(role, column, slot - past, rows)]);
          if (is_seen) sums[row] = count_in(sums[row], entry);
          if (!is_seen && slot < past && entry != 0) ++npu_.stale_entries;
        });
      }
    }
  }

  void write_outputs(const std::vector<int>& ids, const std::vector<int>& sums) {
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const qairt::TensorSpec& output = spec_.outputs[i];
      std::vector<float>& values = out_[{output.role, output.layer}];
      const size_t width = output.shape.back();
      for (size_t at = 0; at < values.size(); ++at) {
        if (output.role == Role::kLogits) values[at] = counted_logit(sums[at / width], at % width);
        if (output.role == Role::kHidden)
          values[at] = static_cast<float>((at % width == 0 ? ids : sums)[at / width]);
      }
      encode(values, output.encoding, outputs_[i]);
    }
  }

  CountingNpu& npu_;
  Run run_;
  const qairt::GraphSpec& spec_;
  std::vector<std::byte*> inputs_;
  std::vector<std::byte*> outputs_;
  std::map<std::pair<Role, size_t>, std::vector<float>> in_;
  std::map<std::pair<Role, size_t>, std::vector<float>> out_;
};

std::unique_ptr<qairt::BoundGraph> CountingNpu::bind(size_t binary, size_t graph,
                                                     std::span<std::byte* const> inputs,
                                                     std::span<std::byte* const> outputs) {
  return std::make_unique<Graph>(*this, binary, graph, inputs, outputs);
}

}  // namespace triga::test
