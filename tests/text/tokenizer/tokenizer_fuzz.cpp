// An input is a tokenizer.json or a GGUF file. Its last 128 bytes serve again as the text to encode and the
// ids to decode, so that JSON may end in a NUL and any text. `fuzz_seeds.py` writes inputs to start from.
#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/utf8.h"
#include "formats/gguf_writer.h"
#include "text/tokenizer/tokenizer.h"

namespace triga {
namespace {

std::string as_utf8(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const Utf8Char next = decode_utf8(bytes);
    append_utf8(text, next.code_point);
    bytes.remove_prefix(next.size);
  }
  return text;
}

void check_decoding(const Tokenizer& tokenizer, const std::vector<TokenId>& ids) {
  StreamDecoder stream(tokenizer, true);
  for (const TokenId id : ids) {
    std::string text;
    stream.push(id, text);
    StreamDecoder(stream).finish(text);
    TRIGA_CHECK(text.size() <= tokenizer.max_token_bytes() && !find_invalid_utf8(text));
  }
}

void exercise(const Tokenizer& tokenizer, std::string_view bytes) {
  std::vector<TokenId> any_ids;
  for (const char byte : bytes) any_ids.push_back(static_cast<unsigned char>(byte) * 2 - 1);
  check_decoding(tokenizer, any_ids);

  const std::string text = as_utf8(bytes);
  const std::vector<ByteRange> literal = {{text.size() / 4, text.size() / 2},
                                          {text.size() * 3 / 4, text.size()}};
  for (const EncodeOptions& options : {EncodeOptions{}, EncodeOptions{.literal = literal}}) {
    const std::vector<TokenId> ids = tokenizer.encode(text, options);
    for (const TokenId id : ids) TRIGA_CHECK(id >= 0 && static_cast<size_t>(id) < tokenizer.size());
    check_decoding(tokenizer, ids);
  }
}

void fuzz(std::string_view input) {
  constexpr size_t kTailBytes = 128;
  const Tokenizer tokenizer = input.starts_with("GGUF")
                                  ? Tokenizer::from_gguf(GgufFile(test::storage_of(input), "fuzz.gguf"))
                                  : Tokenizer::from_json(input.substr(0, input.find('\0')), "fuzz.json");
  exercise(tokenizer, input.substr(input.size() - std::min(input.size(), kTailBytes)));
}

}  // namespace
}  // namespace triga

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    triga::fuzz({reinterpret_cast<const char*>(data), size});
  } catch (const triga::Error&) {
    return 0;  // a refusal is a right answer
  }
  return 0;
}
