#pragma once

#include <string>
#include <utility>
#include <vector>

#include "models/encoder.h"
#include "triga/token.h"

namespace triga {

// A piece of an image or a recording, whose rows take the place of the prompt's tokens from `first` on.
struct PromptPiece {
  size_t first = 0;
  std::string key;  // of its content: pieces with one key share their rows and their KV blocks
  MediaPiece piece;
  bool keep = true;  // false leaves nothing of it, or of its request, in any cache

  size_t end() const { return first + piece.tokens; }
};

struct TokenPrompt {
  TokenPrompt(std::vector<TokenId> token_ids = {}, std::vector<PromptPiece> media = {})
      : ids(std::move(token_ids)), pieces(std::move(media)) {}

  std::vector<TokenId> ids;
  std::vector<PromptPiece> pieces;  // in order
};

// Within the engine, each token of a piece has a negative id that stands for the piece's key.
constexpr bool is_media(TokenId id) { return id < 0; }

}  // namespace triga
