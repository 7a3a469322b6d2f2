#include "formats/family.h"

#include <algorithm>
#include <array>
#include <initializer_list>

#include "base/error.h"

namespace triga {
namespace {

constexpr std::array kFamilies = {
    &family::kLlama,      &family::kMistral, &family::kSmolLm3, &family::kGranite,  &family::kPhi3,
    &family::kGemma3,     &family::kQwen2,   &family::kQwen3,   &family::kQwen3Moe, &family::kQwen3Vl,
    &family::kQwen3VlMoe, &family::kQwen35,  &family::kLfm2,    &family::kWhisper,
};

const Family& find_family(std::string_view file, std::initializer_list<std::string_view Family::*> keys,
                          std::string_view name, std::span<const std::string> runnable) {
  std::string known;
  for (const Family* family : kFamilies) {
    if (!runnable.empty() && std::ranges::find(runnable, family->model_type) == runnable.end()) continue;
    for (const auto key : keys) {
      if ((family->*key).empty()) continue;
      if (family->*key == name) return *family;
      known.append(known.empty() ? "" : ", ").append(family->*key);
    }
  }
  fail(ErrorKind::kUnsupported, "{}: the architecture {} is not one that Triga runs. It runs: {}.", file,
       quote(name), known);
}

}  // namespace

const Family& family_of_model_type(std::string_view file, std::string_view name,
                                   std::span<const std::string> runnable) {
  return find_family(file, {&Family::model_type, &Family::other_model_type}, name, runnable);
}

const Family& family_of_gguf_architecture(std::string_view file, std::string_view name,
                                          std::span<const std::string> runnable) {
  return find_family(file, {&Family::gguf_architecture}, name, runnable);
}

}  // namespace triga
