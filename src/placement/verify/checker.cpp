#include "placement/verify/checker.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "placement/device_choice.h"
#include "placement/verify/examiner.h"
#include "placement/verify/sample.h"
#include "placement/verify/signature.h"
#include "placement/verify/whole_output.h"

namespace triga::verify {
namespace {

// The most weights of one linear that the short check gives the reference.
constexpr size_t kShortWeights = size_t{2} << 20;
// The short check tries a signature again where its values have grown by this much, as overflow needs them
// to.
constexpr float kGrowth = 8;

float peak_around(const Graph& graph, Value node, const Activations& activations) {
  float peak = 0;
  std::vector<Value> values = graph[node].inputs;
  values.push_back(node);
  for (const Value value : values) {
    for (const float x : activations[value].values) peak = std::max(peak, std::abs(x));
  }
  return peak;
}

class Walk {
 public:
  Walk(const Bench& bench, Device& host, const Graph& graph, const Settings& settings, const CheckLog& log)
      : bench_(bench),
        host_(host),
        graph_(graph),
        log_(log),
        is_full_(settings.depth == ModelCheck::Depth::kFull),
        activations_(sample_for(graph, settings.stage)),
        examiner_(bench, graph, settings, log, activations_, /*exact=*/is_full_) {
    for (size_t node = 0; node < graph.nodes.size(); ++node) {
      if (const auto window = window_ending_at(graph, {node}))
        windows_[log.signature(*window)].push_back(node);
    }
  }

  // Gives the graph's result, and the scores by which its experts are chosen.
  NodeValues run() {
    NodeValues kept(graph_.nodes.size());
    for (size_t node = graph_.body().begin; node < graph_.nodes.size(); ++node) {
      bench_.tell(Entered{Stage::kOnHost});
      activations_.set({node}, compute({node}));
      if (std::holds_alternative<op::MixExperts>(graph_.nodes[node].op)) {
        const size_t scores = graph_.nodes[node].inputs[1].node;
        kept[scores] = activations_.values[scores];
      }
      visit_node({node});
      if (const auto window = window_ending_at(graph_, {node})) visit_window(*window);
      activations_.drop_before(graph_, node - std::min(node, kMaxWindow));
    }
    kept.back() = activations_.values.back();
    return kept;
  }

 private:
  // The short check needs real inputs for the few nodes that it tries, but not exact ones.
  Matrix compute(Value node) const {
    const Op& op = graph_[node].op;
    const bool is_slow = std::holds_alternative<op::Linear>(op) ||
                         std::holds_alternative<op::MixExperts>(op) ||
                         std::holds_alternative<op::DeltaRule>(op);
    if (is_full_ || !is_slow) return bench_.oracle.evaluate(graph_, node, activations_);
    const KvFormat format = bench_.oracle.kv_format();
    SegmentRunner runner(host_, graph_, {node.node, node.node + 1}, format);
    const StepBatch step(activations_, activations_.every_token(), format.block_tokens);
    return activations_.by_token(std::move(runner.run(activations_, step)->values.at(node.node)));
  }

  void visit_node(Value node) {
    const float peak = peak_around(graph_, node, activations_);
    const auto [tried, is_first] = peaks_.try_emplace(log_.signature({node.node, node.node + 1}), peak);
    if (!is_full_ && !is_first && peak <= kGrowth * tried->second) return;
    tried->second = peak;
    // A node is cleared of its likes' fault only by all the steps that may have shown it.
    const bool is_suspect = is_first || log_.quarantine()[node.node];
    examiner_.examine_node(node, is_suspect && !is_head(node.node) ? Effort::kThorough : Effort::kBoth);
  }

  // A fault in adding to the residual shows best in the middle layers, where the stream is large.
  void visit_window(Segment window) {
    const std::vector<size_t>& ends = windows_.at(log_.signature(window));
    const size_t last = window.end - 1;
    const bool is_sample = last == ends.front() || last == ends[ends.size() / 2];
    if (is_sample && !is_head(last)) {
      examiner_.examine_window(window, last == ends.front() ? Effort::kThorough : Effort::kBoth);
    } else if (is_sample || is_full_) {
      examiner_.examine_window(window, Effort::kDecode);
    }
  }

  // It is as large as many layers, and seldom has more than a row for each sequence.
  bool is_head(size_t node) const {
    return !activations_.runs_whole() && node == graph_.result().node &&
           graph_.nodes[node].weight() != nullptr;
  }

  const Bench& bench_;
  Device& host_;
  const Graph& graph_;
  const CheckLog& log_;
  bool is_full_;
  Activations activations_;
  Examiner examiner_;
  // By signature.
  std::map<std::vector<size_t>, float> peaks_;                  // where it was last tried
  std::map<std::vector<size_t>, std::vector<size_t>> windows_;  // the last node of each
};

}  // namespace

void check_device(Device& device, const Graph& graph, const Settings& settings, CheckLog so_far,
                  const Listener& listener) {
  const Listener tell = [&](const Event& event) {
    so_far.add(event);
    listener(event);
  };
  const bool is_full = settings.depth == ModelCheck::Depth::kFull;
  const std::unique_ptr<Device> host = open_device("CPU", settings.threads);
  Oracle oracle(settings.kv_format, host->info().threads, is_full ? SIZE_MAX : kShortWeights,
                [&] { tell(Alive{}); });
  const Bench bench{device, oracle, tell, settings};

  const NodeValues expected = Walk(bench, *host, graph, settings, so_far).run();
  if (is_full) {
    tell(Entered{Stage::kWholeOutput});
    check_whole_output(bench, *host, graph, expected, so_far);
  }
  tell(Entered{Stage::kDone});
}

}  // namespace triga::verify
