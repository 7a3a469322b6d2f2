// The input is a model's folder: config.json, generation_config.json, the index of the shards and one
// safetensors file, with a form feed between each and the next. fuzz_seeds.py writes a corpus to start from.
#include <algorithm>

#include "formats/checkpoint_invariants.h"
#include "formats/gguf_writer.h"
#include "formats/safetensors.h"
#include "support/temp_folder.h"

namespace {

template <class Action>
bool is_accepted(Action action) {
  try {
    action();
    return true;
  } catch (const triga::Error&) {
    return false;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace triga;
  static const test::TempFolder folder;
  const auto replace_file = [](const char* name, std::string_view content) {
    std::filesystem::remove(folder.path() / name);
    if (!content.empty()) folder.write(name, content);
  };

  std::string_view rest(reinterpret_cast<const char*>(data), size);
  for (const char* name : {"config.json", "generation_config.json", "shards.index.json"}) {
    const std::string_view text = rest.substr(0, rest.find('\f'));
    rest.remove_prefix(std::min(text.size() + 1, rest.size()));
    replace_file(name, text);
  }

  // First from the heap, where the sanitizer sees a read past the end, as it cannot in a mapped page.
  if (!is_accepted([&] { read_safetensors(test::storage_of(rest), "fuzz.safetensors"); })) return 0;
  replace_file("model.safetensors", rest);
  const bool sharded = std::filesystem::exists(folder.path() / "shards.index.json");
  is_accepted([&] {
    test::check_invariants(open_checkpoint(folder.path(), {.weight_file = sharded ? "shards" : ""}));
  });
  return 0;
}
