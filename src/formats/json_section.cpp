#include "formats/json_section.h"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "formats/file_kind.h"
#include "platform/mapped_file.h"

namespace triga {
namespace {

const Json::object_t& members(const Json* object) { return object->get_ref<const Json::object_t&>(); }

std::string describe_value(const Json& value) {
  if (value.is_string()) return "the string " + quote(value.get_ref<const std::string&>());
  if (value.is_structured()) return value.is_array() ? "a list" : "an object";
  return dump_json(value);
}

}  // namespace

JsonSection JsonSection::open(const std::filesystem::path& path) {
  return {as_text(map_file(path)->bytes()), path.string()};
}

JsonSection::JsonSection(std::string_view text, std::string file) : file_(std::move(file)) {
  refuse_placeholder(file_, std::as_bytes(std::span(text)));
  root_ = std::make_shared<const Json>(parse_json(text, file_));
  if (!root_->is_object()) {
    fail(ErrorKind::kInvalidFile, "{} holds {}, not a JSON object", file_, describe_value(*root_));
  }
  objects_ = {root_.get()};
}

std::optional<bool> JsonSection::boolean(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_boolean()) refuse(key, *value, "true or false");
  return value->get<bool>();
}

std::optional<int64_t> JsonSection::integer(std::string_view key) const {
  const Json* value = find(key);
  return value ? std::optional(to_integer(key, *value)) : std::nullopt;
}

std::optional<size_t> JsonSection::size(std::string_view key, size_t limit) const {
  const std::optional<int64_t> value = integer(key);
  return value ? std::optional(checked_size(file_, path_of(key), *value, limit)) : std::nullopt;
}

std::optional<double> JsonSection::number(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_number()) refuse(key, *value, "a number");
  return value->get<double>();
}

std::optional<double> JsonSection::number(std::string_view key, Interval range) const {
  const std::optional<double> value = number(key);
  return value ? std::optional(checked_number(file_, path_of(key), *value, range)) : std::nullopt;
}

std::optional<std::string_view> JsonSection::string(std::string_view key) const {
  const Json* value = find(key);
  return value ? std::optional(to_string(key, *value)) : std::nullopt;
}

std::optional<std::vector<std::string_view>> JsonSection::strings(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_array()) refuse(key, *value, "a list");
  std::vector<std::string_view> result;
  for (const Json& element : *value) result.push_back(to_string(key, element));
  return result;
}

std::optional<std::vector<float>> JsonSection::numbers(std::string_view key, Interval range) const {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_array()) refuse(key, *value, "a list");
  const std::string what = "a value of " + path_of(key);
  std::vector<float> result;
  for (const Json& element : *value) {
    if (!element.is_number()) refuse(key, element, "a number");
    result.push_back(static_cast<float>(checked_number(file_, what, element.get<double>(), range)));
  }
  return result;
}

std::vector<int64_t> JsonSection::integers(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return {};
  if (!value->is_array()) return {to_integer(key, *value)};
  std::vector<int64_t> result;
  for (const Json& element : *value) result.push_back(to_integer(key, element));
  return result;
}

JsonSection JsonSection::section(std::string_view key) const {
  JsonSection inner = *this;
  inner.prefix_ = path_of(key) + ".";
  inner.objects_.clear();
  if (const Json* value = find(key)) {
    if (!value->is_object()) refuse(key, *value, "an object");
    inner.objects_.push_back(value);
  }
  return inner;
}

std::vector<JsonSection> JsonSection::sections(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return {};
  if (!value->is_array()) refuse(key, *value, "a list");
  std::vector<JsonSection> result;
  for (const Json& element : *value) {
    if (!element.is_object()) refuse(key, element, "an object");
    JsonSection& inner = result.emplace_back(*this);
    inner.prefix_ = fmt::format("{}[{}].", path_of(key), result.size() - 1);
    inner.objects_ = {&element};
  }
  return result;
}

JsonSection JsonSection::overlaid_with(std::string_view key) const {
  JsonSection both = section(key);
  both.prefix_ = prefix_;
  both.objects_.insert(both.objects_.end(), objects_.begin(), objects_.end());
  return both;
}

bool JsonSection::has(std::string_view key) const {
  const Json* value = find(key);
  return value != nullptr && !(value->is_object() && value->empty());
}

bool JsonSection::is_null(std::string_view key) const {
  const auto names_key = [key](const Json* object) { return object->contains(key); };
  return find(key) == nullptr && std::ranges::any_of(objects_, names_key);
}

std::vector<std::string_view> JsonSection::keys() const {
  std::vector<std::string_view> result;
  for (const Json* object : objects_) {
    for (const auto& [key, value] : members(object)) {
      if (!value.is_null()) result.emplace_back(key);
    }
  }
  return result;
}

std::vector<std::pair<std::string_view, std::string_view>> JsonSection::string_members() const {
  std::vector<std::pair<std::string_view, std::string_view>> result;
  for (const Json* object : objects_) {
    for (const auto& [key, value] : members(object)) {
      if (!value.is_string()) refuse(quote(key), value, "a string");
      result.emplace_back(key, value.get_ref<const std::string&>());
    }
  }
  return result;
}

const Json* JsonSection::find(std::string_view key) const {
  for (const Json* object : objects_) {
    if (const Json* value = find_member(*object, key)) return value;
  }
  return nullptr;
}

// 8192.0 is taken too: scripts that compute a size often write it so.
int64_t JsonSection::to_integer(std::string_view key, const Json& value) const {
  constexpr double kLargestExact = 0x1p53;
  const double number = value.is_number() ? value.get<double>() : NAN;
  if (number != std::trunc(number)) refuse(key, value, "an integer");
  if (std::abs(number) > kLargestExact) refuse(key, value, "an integer of at most 53 bits");
  return static_cast<int64_t>(number);
}

std::string_view JsonSection::to_string(std::string_view key, const Json& value) const {
  if (!value.is_string()) refuse(key, value, "a string");
  return value.get_ref<const std::string&>();
}

void JsonSection::refuse(std::string_view key, const Json& value, std::string_view expected) const {
  fail(ErrorKind::kInvalidFile, "{}: {} holds {}, not {}", file_, path_of(key), describe_value(value),
       expected);
}

}  // namespace triga
