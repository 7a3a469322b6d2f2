// JSON that people and other programs wrote. Sources that look inside a Json include <nlohmann/json.hpp>.
#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include "base/arithmetic.h"

namespace triga {

using Json = nlohmann::ordered_json;

constexpr size_t kMaxJsonBytes = 32 * kMiB;
constexpr size_t kMaxJsonDepth = 128;
constexpr size_t kMaxJsonValues = 2'000'000;

// Takes a BOM, keeps the order of keys, lets the last of a repeated key win, and runs in linear time.
// `source` names the text in errors, which are kInvalidFile or kLimitExceeded.
Json parse_json(std::string_view text, std::string_view source);

// Bytes that are not UTF-8 become U+FFFD. An indent below 0 gives one line.
std::string dump_json(const Json& value, int indent = -1);

// The member, or nullptr when it is absent or null, or when `object` is no object.
const Json* find_member(const Json& object, std::string_view key);
// Empty unless the member is a string. It points into `object`.
std::string_view string_member(const Json& object, std::string_view key);

}  // namespace triga
