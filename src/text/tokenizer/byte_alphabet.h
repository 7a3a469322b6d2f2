// GPT-2's way to write any byte as a visible character. A byte that is visible in Latin-1 stands for itself;
// the 68 others take U+0100 onwards, in order. So a space is "Ġ", and a newline is "Ċ".
#pragma once

#include <array>
#include <cstdint>

namespace triga::tokenization {

inline constexpr std::array<char32_t, 256> kCharacterOfByte = [] {
  std::array<char32_t, 256> characters{};
  char32_t spare = 0x100;
  for (char32_t byte = 0; byte < characters.size(); ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    characters[byte] = visible ? byte : spare++;
  }
  return characters;
}();

// Or -1, for a character outside the alphabet.
inline int byte_of_character(char32_t character) {
  static constexpr auto kBytes = [] {
    std::array<int16_t, 256 + 68> bytes{};
    bytes.fill(-1);
    for (size_t byte = 0; byte < 256; ++byte) bytes[kCharacterOfByte[byte]] = static_cast<int16_t>(byte);
    return bytes;
  }();
  return character < kBytes.size() ? kBytes[character] : -1;
}

}  // namespace triga::tokenization
