// One request to transcribe, as a series of a TokenEngine's requests. Each is a *pass* of the decoder over a
// window. The next window starts where the last whole segment ended, so that no word is cut in two.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/request_planner.h"
#include "engine/token_engine.h"
#include "engine/transcription_plan.h"
#include "engine/transcription_window.h"

namespace triga {

class Transcription {
 public:
  // Gives `core` the first pass, which refers to this until it ends or is removed.
  Transcription(TokenEngine& core, const PlannedRequest& request);
  Transcription(const Transcription&) = delete;
  Transcription& operator=(const Transcription&) = delete;

  RequestId pass_id() const { return pass_id_; }

  // Makes a delta of the pass into one of the whole, with views that last until the next call. At a pass's
  // end it starts the next, if there is one.
  void add_to(CompletionDelta& delta);

 private:
  struct Pass {
    WindowRules rules;
    bool is_timed = false;
    bool only_detects = false;
    std::vector<TokenId> words;       // since the last whole segment
    std::optional<size_t> opened_at;  // the row where they start
    std::optional<size_t> closed_at;  // the row where that segment ended
    // Whole ones that are not yet given out, because the window may turn out to hold no speech.
    std::vector<TranscriptSegment> segments;
  };

  void start_pass();
  SamplingParams pass_params() const;
  void sum_profile(CompletionDelta& delta);
  void read_token(TokenId token);
  void close_segment(size_t row);
  void give_out_segments();
  // These give the request's finish_reason, or start a pass.
  std::optional<FinishReason> end_pass(bool is_complete);
  std::optional<FinishReason> retry_or_give_up();
  std::optional<FinishReason> move_on(size_t rows);
  std::optional<FinishReason> go_on();

  TokenEngine& core_;
  const std::shared_ptr<const TranscriptionPlan> plan_;
  const SamplingParams params_;
  const size_t max_tokens_;
  const Stopwatch age_;
  RecordingWindow window_;
  const bool reports_segments_;

  std::optional<TokenId> language_;   // once it is given, or speech has been heard
  std::optional<TokenId> detected_;   // for this window, by a pass of its own
  size_t retries_ = 0;                // of this window
  std::vector<TokenId> first_words_;  // of its first pass, if that ran out of room
  bool has_text_ = false;
  bool has_gaps_ = false;

  std::optional<Pass> pass_;
  RequestId pass_id_ = 0;
  size_t ended_passes_ = 0;
  GenerationProfile ended_;  // their sum
  RanOnTally ran_on_;

  // What a delta views.
  std::string text_;
  std::vector<TranscriptSegment> segments_;
};

}  // namespace triga
