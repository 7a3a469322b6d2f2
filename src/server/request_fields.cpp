#include "server/request_fields.h"

#include <cmath>
#include <limits>
#include <utility>

#include <nlohmann/json.hpp>

#include "server/api_error.h"

namespace triga::server {
namespace {

std::string describe_given(const Json& value) {
  if (value.is_string()) return quote(value.get_ref<const std::string&>());
  if (value.is_array()) return value.empty() ? "an empty array" : "an array";
  return value.is_object() ? "an object" : dump_json(value);
}

std::optional<int64_t> whole_number(const Json& value) {
  if (value.is_number_float()) {
    const double number = value.get<double>();
    constexpr double kExactUpTo = 0x1p53;
    if (number != std::trunc(number) || std::abs(number) > kExactUpTo) return std::nullopt;
    return static_cast<int64_t>(number);
  }
  if (!value.is_number_integer()) return std::nullopt;
  if (value.is_number_unsigned() && !std::in_range<int64_t>(value.get<uint64_t>())) return std::nullopt;
  return value.get<int64_t>();
}

}  // namespace

void refuse_field(std::string_view name, std::string_view expected, const Json& given) {
  throw ApiError(400, "invalid_value",
                 fmt::format("{} must be {}, not {}", name, expected, describe_given(given)),
                 std::string(name));
}

int64_t as_integer(const Json& value, std::string_view name, int64_t least, int64_t most) {
  const auto number = whole_number(value);
  if (!number || *number < least || *number > most) {
    refuse_field(name, fmt::format("a whole number from {} to {}", least, most), value);
  }
  return *number;
}

float as_float(const Json& value, std::string_view name) {
  if (!value.is_number() || std::abs(value.get<double>()) > std::numeric_limits<float>::max()) {
    refuse_field(name, "a finite number", value);
  }
  return value.get<float>();
}

std::vector<TokenId> as_token_ids(const Json& value, std::string_view name) {
  if (!value.is_array()) refuse_field(name, "an array of token ids", value);
  std::vector<TokenId> ids;
  ids.reserve(value.size());
  for (const Json& item : value) {
    const int64_t id = whole_number(item).value_or(-1);
    if (id < 0 || !std::in_range<TokenId>(id)) {
      refuse_field(fmt::format("{}[{}]", name, ids.size()), "a token id", item);
    }
    ids.push_back(static_cast<TokenId>(id));
  }
  return ids;
}

Fields::Fields(const Json& object, std::string path) : object_(object), path_(std::move(path)) {
  if (!object.is_object()) refuse_field(path_.empty() ? "body" : path_, "an object", object);
}

std::string Fields::name_of(std::string_view key) const {
  return fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key);
}

const Json& Fields::required(std::string_view key) const {
  if (const Json* value = find(key)) return *value;
  throw ApiError(400, "missing_required_parameter", "the request has no " + name_of(key), name_of(key));
}

std::optional<bool> Fields::boolean(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_boolean()) refuse_field(name_of(key), "true or false", *value);
  return value->get<bool>();
}

std::optional<int64_t> Fields::integer(std::string_view key, int64_t least, int64_t most) const {
  const Json* value = find(key);
  return value == nullptr ? std::nullopt : std::optional(as_integer(*value, name_of(key), least, most));
}

std::optional<float> Fields::number(std::string_view key) const {
  const Json* value = find(key);
  return value == nullptr ? std::nullopt : std::optional(as_float(*value, name_of(key)));
}

std::optional<std::string> Fields::string(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_string()) refuse_field(name_of(key), "a string", *value);
  return value->get<std::string>();
}

std::optional<Fields> Fields::object(std::string_view key) const {
  const Json* value = find(key);
  return value == nullptr ? std::nullopt : std::optional(Fields(*value, name_of(key)));
}

}  // namespace triga::server
