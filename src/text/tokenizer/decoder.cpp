#include "text/tokenizer/decoder.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/utf8.h"
#include "text/tokenizer/byte_alphabet.h"

namespace triga::tokenization {
namespace {

void append_byte(char byte, std::string& held, std::string& out) {
  held += byte;
  while (!held.empty()) {
    const Utf8Char next = decode_utf8(held);
    if (next.status == Utf8Char::kIncomplete) return;
    append_utf8(out, next.code_point);
    held.erase(0, next.size);
  }
}

std::optional<char> parse_byte_token(std::string_view piece) {
  if (piece.size() != 6 || !piece.starts_with("<0x") || !piece.ends_with('>')) return std::nullopt;
  unsigned char byte = 0;
  if (std::from_chars(&piece[3], &piece[5], byte, 16).ptr != &piece[5]) return std::nullopt;
  return static_cast<char>(byte);
}

// Calls `take` with the byte that each character stands for. Returns false at one that stands for none.
bool unmap_bytes(std::string_view piece, auto take) {
  while (!piece.empty()) {
    const Utf8Char next = decode_utf8(piece);
    const int byte = byte_of_character(next.code_point);
    if (byte < 0) return false;
    take(static_cast<char>(byte));
    piece.remove_prefix(next.size);
  }
  return true;
}

void each_byte(const Decoder& decoder, std::string_view piece, TokenKind kind, bool drops_marks, auto emit) {
  if (decoder.byte_level && kind == TokenKind::kOrdinary && unmap_bytes(piece, [](char) {})) {
    unmap_bytes(piece, emit);
    return;
  }
  if (const std::optional<char> byte = decoder.byte_fallback ? parse_byte_token(piece) : std::nullopt) {
    emit(*byte);
    return;
  }
  while (!piece.empty()) {
    const bool is_mark = !decoder.space_mark.empty() && piece.starts_with(decoder.space_mark);
    if (!(is_mark && drops_marks)) emit(is_mark ? ' ' : piece[0]);
    piece.remove_prefix(is_mark ? decoder.space_mark.size() : 1);
  }
}

}  // namespace

void Decoder::append(std::string_view piece, TokenKind kind, bool is_first, std::string& held,
                     std::string& out) const {
  bool drop_space = is_first && trim == Trim::kOneSpace;
  each_byte(*this, piece, kind, is_first && trim == Trim::kSpaceMarks, [&](char byte) {
    if (!drop_space || byte != ' ') append_byte(byte, held, out);
    drop_space = false;
  });
}

std::string Decoder::bytes(std::string_view piece, TokenKind kind) const {
  std::string result;
  each_byte(*this, piece, kind, /*drops_marks=*/false, [&](char byte) { result += byte; });
  return result;
}

void Decoder::finish(std::string& held, std::string& out) {
  if (!held.empty()) append_utf8(out, kReplacementCharacter);
  held.clear();
}

size_t Decoder::max_bytes(const Vocabulary& vocabulary) const {
  constexpr size_t kReplacementBytes = 3;  // also the most that can be held from the token before
  size_t most = 0;
  std::string held;
  std::string text;
  for (TokenId id = 0; id < std::ssize(vocabulary); ++id) {
    const std::string_view piece = vocabulary.piece(id);
    if (piece.size() * kReplacementBytes <= most) continue;
    text.clear();
    append(piece, vocabulary.kind(id), false, held, text);
    finish(held, text);
    most = std::max(most, text.size());
  }
  return most + kReplacementBytes;
}

}  // namespace triga::tokenization
