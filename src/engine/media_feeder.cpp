#include "engine/media_feeder.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"

namespace triga {
namespace {

constexpr size_t kKeptRowBytes = 64 * kMiB;

}  // namespace

// A speech model reads its first window twice: for the language, and for the words.
MediaFeeder::MediaFeeder(Model& model, size_t block_tokens, bool caches)
    : model_(model),
      block_tokens_(block_tokens),
      cache_(caches ? kKeptRowBytes : 0, model.memory_slots() != 0),
      tails_(caches ? kKeptRowBytes : 0, false) {}

void MediaFeeder::keep(const PromptPiece& piece, const PieceRows& rows) {
  cache_.keep(piece.key, rows);
  const size_t tail = std::min(rows->size(), block_tokens_ * model_.encoder()->row_size());
  tails_.keep(piece.key, std::make_shared<const std::vector<float>>(rows->end() - tail, rows->end()));
}

void MediaFeeder::name_pieces(TokenPrompt& prompt) {
  model_.check_token_ids(prompt.ids);
  if (prompt.pieces.empty()) return model_.check_takes_text();
  size_t end = 0;
  for (const PromptPiece& piece : prompt.pieces) {
    TRIGA_CHECK(model_.encoder() != nullptr && piece.first >= end && piece.end() <= prompt.ids.size());
    TokenId id = cache_.id_of(piece.key);
    // The scheduler tells pieces apart by their ids.
    if (piece.first != 0 && prompt.ids[piece.first - 1] == id) id = cache_.id_of(piece.key + " again");
    std::ranges::fill(std::span(prompt.ids).subspan(piece.first, piece.piece.tokens), id);
    end = piece.end();
  }
  TRIGA_CHECK(model_.memory_slots() == 0 || (end == model_.memory_slots() && prompt.pieces[0].first == 0));
}

MediaFeeder::Fed MediaFeeder::feed(const ScheduledSequence& sequence, RequestMedia& request) {
  Fed fed;
  size_t index = 0;
  for (; index < request.pieces.size() && request.pieces[index].end() <= sequence.cached; ++index) {
    const MediaPiece& earlier = request.pieces[index].piece;
    fed.media.shift += SequenceMedia::shift_by(earlier.tokens, earlier.grid_width);
  }
  if (request.held != index) request.rows = nullptr;
  if (index == request.pieces.size() || request.pieces[index].first >= sequence.tokens.size()) return fed;

  const PromptPiece& next = request.pieces[index];
  request.held = index;
  const size_t width = model_.encoder()->row_size();
  const auto suffices = [&](const PieceRows& rows) {
    return rows && next.end() - rows->size() / width <= std::max(next.first, sequence.cached);
  };
  if (!suffices(request.rows)) request.rows = tails_.find(next.key);
  if (!suffices(request.rows)) request.rows = cache_.find(next.key);
  if (!request.rows) {
    std::vector<float> rows(next.piece.tokens * width);
    fed.ran_on = model_.encoder()->encode(next.piece, rows);
    request.rows = std::make_shared<const std::vector<float>>(std::move(rows));
    if (next.keep) keep(next, request.rows);
  }
  if (!next.keep) cache_.drop(next.key);
  fed.media.piece = {next.first, next.end()};
  fed.media.grid_width = next.piece.grid_width;
  fed.media.rows = request.rows->data();
  fed.media.rows_from = next.end() - request.rows->size() / width;
  return fed;
}

}  // namespace triga
