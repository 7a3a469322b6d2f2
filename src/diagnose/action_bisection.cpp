#include "diagnose/action_bisection.h"

#include <algorithm>
#include <span>
#include <utility>

#include "base/log.h"
#include "placement/verify/signature.h"

namespace triga {
namespace {

// Each costs a dozen loads. A device whose rounding is too coarse throughout would have hundreds.
constexpr size_t kCulpritsOfAnOp = 2;
constexpr size_t kCulpritsOfAStage = 4;
// A culprit's likes go with it if the error then falls by this much more.
constexpr double kLikesGain = 2;

struct StagedNode {
  PolicyStage stage;
  std::string name;
  std::string op;
  std::string sizes;
};

// What goes into quarantine with a culprit, of its stage.
enum class Reach { kNode, kSignature, kOp, kStage };

bool reaches(Reach reach, const StagedNode& culprit, const StagedNode& other) {
  if (other.stage != culprit.stage) return false;
  switch (reach) {
    case Reach::kNode: return other.name == culprit.name;
    case Reach::kSignature: return other.op == culprit.op && other.sizes == culprit.sizes;
    case Reach::kOp: return other.op == culprit.op;
    default: return true;
  }
}

class ActionBisection {
 public:
  ActionBisection(const ByStage<Graph>& graphs, double allowed, Quarantines& quarantines,
                  const std::function<ActionRun(const Quarantines&)>& predict)
      : allowed_(allowed), quarantines_(quarantines), predict_(predict) {
    for (const PolicyStage stage : kPolicyStages) {
      const Graph& graph = graphs[stage];
      for (size_t node = graph.body().begin; node < graph.nodes.size(); ++node) {
        nodes_.push_back({stage, graph.nodes[node].name, std::string(graph.nodes[node].op_name()),
                          verify::describe_sizes(graph, {node})});
      }
    }
  }

  std::vector<ActionFault> run(ActionRun failure) && {
    while (failure.error > allowed_ && !failure.offloaded.empty()) {
      const StagedNode& culprit = find_culprit(failure);
      const std::string device = failure.offloaded.at(culprit.name);
      log_info("the actions go wrong with {} on {}", culprit.name, device);
      blame(culprit, device, choose_reach(culprit, device), failure.error);
      failure = predict_(quarantines_);
    }
    return std::move(faults_);
  }

 private:
  // The node with which they go wrong, as the offloaded ones are let on to their devices in order.
  const StagedNode& find_culprit(const ActionRun& failure) const {
    std::vector<size_t> suspects;
    std::set<std::string> devices;
    for (size_t index = 0; index < nodes_.size(); ++index) {
      const auto found = failure.offloaded.find(nodes_[index].name);
      if (found == failure.offloaded.end()) continue;
      suspects.push_back(index);
      devices.insert(found->second);
    }
    // Placing by cost might otherwise move a withheld node to an accelerator that was idle.
    for (const auto& [device, names] : quarantines_) devices.insert(device);

    size_t right = 0;  // how many of them may be offloaded
    for (size_t wrong = suspects.size(); wrong - right > 1;) {
      const size_t middle = (right + wrong) / 2;
      Quarantines withheld = quarantines_;
      for (const std::string& device : devices) {
        for (const StagedNode& node : std::span(nodes_).subspan(suspects[middle]))
          withheld[device].insert(node.name);
      }
      (predict_(withheld).error <= allowed_ ? right : wrong) = middle;
    }
    return nodes_[suspects.at(right)];
  }

  Quarantines with(Reach reach, const StagedNode& culprit, const std::string& device) const {
    Quarantines wider = quarantines_;
    for (const StagedNode& node : nodes_) {
      if (reaches(reach, culprit, node)) wider[device].insert(node.name);
    }
    return wider;
  }

  // Where small errors add up, the culprit is only the one that crosses the bar. Without its likes, the
  // actions would be left just within it, and over it on another observation.
  Reach choose_reach(const StagedNode& culprit, const std::string& device) const {
    const auto earlier = [&](Reach reach) {
      return static_cast<size_t>(std::ranges::count_if(culprits_, [&](const auto& entry) {
        return entry.second == device && reaches(reach, culprit, *entry.first);
      }));
    };
    if (earlier(Reach::kStage) >= kCulpritsOfAStage) return Reach::kStage;
    if (earlier(Reach::kOp) >= kCulpritsOfAnOp) return Reach::kOp;
    const Quarantines alone = with(Reach::kNode, culprit, device);
    const Quarantines alike = with(Reach::kSignature, culprit, device);
    if (earlier(Reach::kSignature) != 0 || alone == alike) return Reach::kSignature;
    return predict_(alone).error > kLikesGain * predict_(alike).error ? Reach::kSignature : Reach::kNode;
  }

  // An op has one fault for each device and stage.
  void blame(const StagedNode& culprit, const std::string& device, Reach reach, double error) {
    culprits_.emplace_back(&culprit, device);
    auto found = std::ranges::find_if(faults_, [&](const ActionFault& known) {
      return known.stage == culprit.stage && known.device == device && known.fault.op == culprit.op;
    });
    if (found == faults_.end()) {
      found = faults_.insert(found, {culprit.stage,
                                     device,
                                     {.op = culprit.op,
                                      .node = culprit.name,
                                      .condition = Fault::Condition::kFusion,
                                      .detail = "only in whole actions",
                                      .error = error,
                                      .tolerance = allowed_}});
    }
    if (reach == Reach::kStage)
      found->fault.detail += "; so many nodes move them that the whole stage is given up";
    for (const StagedNode& node : nodes_) {
      if (reaches(reach, culprit, node) && quarantines_[device].insert(node.name).second)
        found->fault.quarantined.push_back(node.name);
    }
  }

  double allowed_;
  Quarantines& quarantines_;
  const std::function<ActionRun(const Quarantines&)>& predict_;
  std::vector<StagedNode> nodes_;                                    // in the order in which they run
  std::vector<std::pair<const StagedNode*, std::string>> culprits_;  // each with its device
  std::vector<ActionFault> faults_;
};

}  // namespace

std::vector<ActionFault> bisect_actions(const ByStage<Graph>& graphs, double allowed, ActionRun failure,
                                        Quarantines& quarantines,
                                        const std::function<ActionRun(const Quarantines&)>& predict) {
  return ActionBisection(graphs, allowed, quarantines, predict).run(std::move(failure));
}

}  // namespace triga
