// The input is a template. It is rendered with a small chat, under limits low enough to keep the fuzzer
// quick.
#include <cstdint>
#include <string_view>

#include "base/error.h"
#include "text/jinja/from_json.h"
#include "text/jinja/template.h"

namespace {

using namespace triga;

constexpr std::string_view kVariables = R"({
  "messages": [
    {"role": "system", "content": " Ça\nva? "},
    {"role": "user", "content": [{"type": "text", "text": "ΑΣ 🦙 <b>"}]},
    {"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": {"x": [1.5, null]}}}]},
    {"role": "tool", "content": "-3"}],
  "tools": [{"function": {"name": "f", "parameters": {"items": {}, "maximum": 18446744073709551615}}}],
  "add_generation_prompt": true, "s": "a,b ß", "n": -9223372036854775808, "x": [3, 1, 2], "d": {"k": "v"}
})";

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const jinja::Value variables = jinja::from_json_text(kVariables, "variables", jinja::Origin::kInput);
  try {
    const jinja::Template parsed({reinterpret_cast<const char*>(data), size}, "fuzz");
    const jinja::Rendered rendered =
        parsed.render(variables.entries(), {.steps = 20'000, .memory_bytes = 4 * kMiB});
    TRIGA_CHECK(!find_invalid_utf8(rendered.text));
    for (const ByteRange& range : rendered.from_input) {
      TRIGA_CHECK(range.begin < range.end && range.end <= rendered.text.size());
      TRIGA_CHECK(
          !find_invalid_utf8(std::string_view(rendered.text).substr(range.begin, range.end - range.begin)));
    }
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
