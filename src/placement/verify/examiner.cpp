#include "placement/verify/examiner.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/log.h"
#include "placement/verify/bisection.h"
#include "placement/verify/case_file.h"
#include "placement/verify/fingerprint.h"
#include "placement/verify/small_case.h"

namespace triga::verify {
namespace {

using Condition = Fault::Condition;

// One ragged tile of a matrix-matrix kernel. The kernels that start at 32 rows are left to the full step.
constexpr size_t kPrefillRows = 31;
// Past the 256 keys to which back ends pad.
constexpr size_t kLongSequence = 272;
// Enough more for whole blocks to fall out of a window.
constexpr size_t kPastTheWindow = 64;
// Of a long sequence in which every row sees all the others, or a whole memory.
constexpr size_t kJudgedRows = 64;
// Tokens on either side of a long two-way span.
constexpr size_t kAroundTheSpan = 8;

// A node in one long sequence. To go past a model's own window would take the reference too long, so a wider
// one is narrowed. A sequence that runs whole is a full step.
class LongTrial {
 public:
  LongTrial(const Bench& bench, const Graph& graph, Value node, const Activations& activations) {
    const auto* attention = std::get_if<op::PagedAttention>(&graph[node].op);
    const size_t window = attention != nullptr ? attention->window : 0;
    if (window > kLongSequence) {
      narrowed_ = graph;
      std::get<op::PagedAttention>(narrowed_->nodes[node.node].op).window = kLongSequence;
    }
    const size_t least = activations.policy ? activations.tokens() + 1 : kLongSequence;
    const size_t length = activations.runs_whole()
                              ? round_up(std::max(least, bench.settings.step_tokens), activations.group)
                              : std::max(kLongSequence, std::min(window, kLongSequence) + kPastTheWindow);
    Activations stretched = activations.stretched(graph[node], length);
    if (activations.runs_whole() || (attention != nullptr && attention->reads_memory))
      stretched.most_judged = kJudgedRows;
    if (activations.two_way != SlotRange())
      stretched.two_way = {kAroundTheSpan, std::min(kAroundTheSpan + bench.settings.stage.two_way_tokens,
                                                    length - kAroundTheSpan)};
    trial_.emplace(bench, narrowed_ ? *narrowed_ : graph, Segment{node.node, node.node + 1},
                   std::move(stretched));
  }

  Trial& trial() { return *trial_; }

  std::vector<Step> steps() const {
    const Activations& stretched = trial_->activations();
    const size_t length = stretched.tokens();
    if (stretched.runs_whole()) return {stretched.every_token()};
    std::vector<Step> all = {stretched.token_alone(length - 1),
                             stretched.step_of(trial_->bench().settings.step_tokens)};
    // The span after a past.
    if (stretched.two_way != SlotRange()) all.push_back({{{0, kAroundTheSpan / 2, length - kAroundTheSpan}}});
    return all;
  }

 private:
  std::optional<Graph> narrowed_;
  std::optional<Trial> trial_;
};

std::string file_name(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  return text;
}

}  // namespace

std::vector<Step> Examiner::small_steps(Effort effort) const {
  const std::vector<size_t>& lengths = activations_.lengths;
  if (activations_.runs_whole()) {
    std::vector<Step> steps = {{{{1, 0, lengths[1]}}}};
    if (effort != Effort::kDecode)
      steps.push_back(activations_.step_of(std::max(kPrefillRows, activations_.tokens())));
    return steps;
  }
  std::vector<Step> steps = {activations_.token_alone(lengths[0] - 1)};
  if (effort == Effort::kThorough)
    steps.push_back({{{0, lengths[0] / 2, 1}, {1, lengths[1] - 1, 1}, {0, 0, 1}}});
  if (effort != Effort::kDecode) steps.push_back(activations_.step_of(kPrefillRows));
  return steps;
}

// Asked before the reference does any work for them.
bool Examiner::is_supported(Segment nodes, std::span<const Step> steps) const {
  const auto takes = [&](const Step& step) {
    for (size_t node = nodes.begin; node < nodes.end; ++node) {
      const bool is_merged = activations_.runs_whole() && graph_.nodes[node].rows == Rows::kOutputs;
      const size_t rows = is_merged ? step.rows() / activations_.group : step.rows();
      if (!bench_.device.supports(graph_, {node}, {rows, settings_.kv_format})) return false;
    }
    return true;
  };
  return std::ranges::any_of(steps, takes) ||
         (activations_.runs_whole() && takes(activations_.step_of(settings_.step_tokens)));
}

// If the verdict is a death, this is the first chance to write its case.
bool Examiner::has_verdict(Segment nodes) {
  const Finding* finding = log_.finding_on(nodes);
  if (finding == nullptr) return log_.has_passed(nodes);
  if (finding->kind != Fault::Kind::kWrongResult && finding->case_file.empty()) {
    const Piece& piece = finding->step.pieces[0];
    const Outcome death{finding->step, finding->fused};
    if (piece.first + piece.rows > std::ranges::max(activations_.lengths) &&
        sees_others(graph_.nodes[nodes.begin])) {
      add_case(LongTrial(bench_, graph_, {nodes.begin}, activations_).trial(), death, *finding);
    } else {
      Trial trial(bench_, graph_, nodes, activations_, exact_);
      add_case(trial, death, *finding);
    }
  }
  return true;
}

void Examiner::run_steps(Trial& trial, std::span<const Step> steps, bool fused, bool passed_unfused,
                         Progress& progress) const {
  for (const Step& wanted : steps) {
    if (progress.failure) return;
    const Step step = trial.fitted(wanted);
    Finding suspect{
        .nodes = trial.nodes(), .detail = "with " + step.describe(), .step = step, .fused = fused};
    if (trial.nodes().size() > 1 || passed_unfused) {
      suspect.condition = Condition::kFusion;
      suspect.detail = "only when fused, " + suspect.detail;
    } else if (progress.passed) {
      suspect.condition = Condition::kShape;
      suspect.detail += ", but not with " + progress.passed->describe();
    }
    bench_.tell(Entered{Stage::kTrial, std::move(suspect)});

    std::optional<Outcome> outcome = trial.run(step, fused);
    if (!outcome) continue;
    progress.share = std::max(progress.share.value_or(0), outcome->verdict.share);
    if (outcome->verdict.failed()) {
      progress.failure = std::move(outcome);
    } else {
      progress.passed = step;
    }
  }
}

// The first `unfused` steps are run unfused too. If it fails, this tells of the finding.
bool Examiner::passes(Trial& trial, std::span<const Step> steps, size_t unfused, Progress& progress,
                      bool is_long) {
  run_steps(trial, steps.first(unfused), /*fused=*/false, /*passed_unfused=*/false, progress);
  run_steps(trial, steps.first(unfused), /*fused=*/true, /*passed_unfused=*/true, progress);
  run_steps(trial, steps.subspan(unfused), /*fused=*/true, /*passed_unfused=*/false, progress);
  if (!progress.failure) return true;

  Outcome& failure = *progress.failure;
  if (const Finding* sibling = log_.finding_like(trial.nodes())) {
    Finding finding = wrong_result(trial.nodes(), failure, sibling->condition, {});
    finding.detail = sibling->detail;
    bench_.tell(finding);
    return false;
  }
  // In case the device dies in bisection.
  bench_.tell(wrong_result(trial.nodes(), failure, Condition::kAlways, "with " + failure.step.describe()));
  Finding finding = bisect_node(trial, steps, failure);
  if (is_long) {
    if (finding.condition == Condition::kAlways) finding.condition = Condition::kShape;
    finding.detail += fmt::format(", in a sequence of up to {} tokens but not in a short one",
                                  trial.activations().tokens());
  }
  bench_.tell(finding);
  add_case(trial, std::move(failure), std::move(finding));
  return false;
}

void Examiner::examine_node(Value value, Effort effort) {
  const bool thoroughly = effort == Effort::kThorough;
  const Segment nodes{value.node, value.node + 1};
  const Node& node = graph_[value];
  std::vector<Step> steps = small_steps(effort);
  // A bare product has nothing to fuse, and takes most of the time.
  const auto* linear = std::get_if<op::Linear>(&node.op);
  const size_t unfused = linear != nullptr && linear->bias.empty() ? 1 : steps.size();
  if (thoroughly && !sees_others(node) && (node.rows == Rows::kTokens || activations_.runs_whole()))
    steps.push_back(activations_.step_of(settings_.step_tokens));
  if (has_verdict(nodes) || log_.quarantine(/*fatal_only=*/true)[value.node] || !is_supported(nodes, steps))
    return;

  Progress progress;
  Trial trial(bench_, graph_, nodes, activations_, exact_);
  if (!passes(trial, steps, unfused, progress, /*is_long=*/false)) return;
  if (thoroughly && sees_others(node)) {
    LongTrial longer(bench_, graph_, value, activations_);
    if (!passes(longer.trial(), longer.steps(), 0, progress, /*is_long=*/true)) return;
  }
  if (progress.share) bench_.tell(Passed{nodes, *progress.share});
}

void Examiner::examine_window(Segment window, Effort effort) {
  const auto is_broken_up = [&] {
    const std::vector<bool> quarantined = log_.quarantine();
    for (size_t node = window.begin; node < window.end; ++node) {
      if (quarantined[node]) return true;
    }
    return false;
  };
  std::vector<Step> steps = small_steps(effort);
  if (effort == Effort::kThorough && activations_.runs_whole())
    steps.push_back(activations_.step_of(settings_.step_tokens));
  if (has_verdict(window) || is_broken_up() || !is_supported(window, steps)) return;

  Progress progress;
  auto trial = std::make_unique<Trial>(bench_, graph_, window, activations_, exact_);
  run_steps(*trial, steps, /*fused=*/true, /*passed_unfused=*/false, progress);
  if (!progress.failure) {
    if (progress.share) bench_.tell(Passed{window, *progress.share});
    return;
  }
  // The short check may not have tried these very nodes alone.
  const bool needs_full_step =
      activations_.runs_whole() && progress.failure->step.rows() >= settings_.step_tokens;
  for (size_t node = window.begin; node < window.end; ++node)
    examine_node({node}, needs_full_step ? Effort::kThorough : Effort::kBoth);
  if (is_broken_up()) return;

  bench_.tell(Entered{Stage::kTrial,
                      {.nodes = window,
                       .condition = Condition::kFusion,
                       .detail = "only when fused",
                       .step = progress.failure->step,
                       .fused = true}});
  Finding finding = bisect_window(trial, *progress.failure);
  bench_.tell(finding);
  bench_.tell(Entered{Stage::kTrial, finding});
  add_case(*trial, std::move(*progress.failure), std::move(finding));
}

// One for each cause.
void Examiner::add_case(Trial& trial, Outcome failure, Finding finding) {
  const auto has_its_case = [&](const Finding& other) {
    return !other.case_file.empty() && other.kind == finding.kind && other.condition == finding.condition &&
           op_of(graph_, other.nodes) == op_of(graph_, finding.nodes);
  };
  if (settings_.case_folder.empty() || std::ranges::any_of(log_.findings(), has_its_case)) return;

  const std::filesystem::path stem =
      settings_.case_folder /
      file_name(fmt::format("{}-{}-{}-{}", bench_.device.info().id,
                            fingerprint(graph_, settings_.kv_format.dtype), op_of(graph_, finding.nodes),
                            graph_.nodes[finding.nodes.end - 1].name));
  try {
    finding.case_file =
        (failure.results.values.empty() ? write_case(trial, failure, finding, stem)
                                        : write_small_case(trial, std::move(failure), finding, stem))
            .string();
    bench_.tell(finding);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kIo && error.kind() != ErrorKind::kNotFound) throw;
    log_warning("no case for the vendor was written: {}", error.what());
  }
}

}  // namespace triga::verify
