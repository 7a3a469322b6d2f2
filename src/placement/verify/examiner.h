// Takes a node or a window through its steps, and tells of the verdict.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "placement/verify/check_log.h"
#include "placement/verify/trial.h"

namespace triga::verify {

// A stage whose sequences run whole never decodes. It has a short step in place of one row, and a full step
// for a window too.
enum class Effort {
  kDecode,    // one row
  kBoth,      // and a prefill
  kThorough,  // and several sequences in decode; for a node, a full step; for one with a past, a long
              // sequence
};

class Examiner {
 public:
  // All of these outlive it. The bench's listener adds to `log`. `activations` has, at each call, the values
  // around the nodes; they are `exact` if the reference made them.
  Examiner(const Bench& bench, const Graph& graph, const Settings& settings, const CheckLog& log,
           const Activations& activations, bool exact)
      : bench_(bench),
        graph_(graph),
        settings_(settings),
        log_(log),
        activations_(activations),
        exact_(exact) {}

  void examine_node(Value value, Effort effort);
  void examine_window(Segment window, Effort effort);

 private:
  // How far a trial has come.
  struct Progress {
    std::optional<double> share;  // the largest so far; empty until a step has run
    std::optional<Step> passed;   // the last
    std::optional<Outcome> failure;
  };

  std::vector<Step> small_steps(Effort effort) const;
  bool is_supported(Segment nodes, std::span<const Step> steps) const;
  bool has_verdict(Segment nodes);
  void run_steps(Trial& trial, std::span<const Step> steps, bool fused, bool passed_unfused,
                 Progress& progress) const;
  bool passes(Trial& trial, std::span<const Step> steps, size_t unfused, Progress& progress, bool is_long);
  void add_case(Trial& trial, Outcome failure, Finding finding);

  const Bench& bench_;
  const Graph& graph_;
  const Settings& settings_;
  const CheckLog& log_;
  const Activations& activations_;
  bool exact_;
};

}  // namespace triga::verify
