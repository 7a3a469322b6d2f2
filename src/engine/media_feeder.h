// Runs the encoder for an engine's requests, a piece at a time, as their steps come to need the rows.
#pragma once

#include <optional>
#include <vector>

#include "engine/model.h"
#include "engine/piece_cache.h"
#include "engine/sequence_media.h"
#include "engine/token_prompt.h"
#include "triga/scheduler.h"

namespace triga {

struct RequestMedia {
  std::vector<PromptPiece> pieces;
  size_t held = 0;  // the piece whose rows these are
  PieceRows rows;   // null between pieces; they may be only its last ones
};

class MediaFeeder {
 public:
  struct Fed {
    SequenceMedia media;
    std::optional<RanOn> ran_on;  // set if the encoder ran
  };

  MediaFeeder(Model& model, size_t block_tokens, bool caches);

  // Checks the prompt, and gives its pieces' tokens their negative ids.
  void name_pieces(TokenPrompt& prompt);
  // It allocates only in a step that reads a piece.
  Fed feed(const ScheduledSequence& sequence, RequestMedia& request);

 private:
  void keep(const PromptPiece& piece, const PieceRows& rows);

  Model& model_;
  const size_t block_tokens_;
  PieceCache cache_;
  // The prefix cache holds only whole blocks, and a piece seldom ends with one. The rows that can fall in its
  // last block are few, so they outlive the rest.
  PieceCache tails_;
};

}  // namespace triga
