// A value in tokenizer.json that knows where it stands, so that a wrong type is reported by its path.
#pragma once

#include <algorithm>
#include <cctype>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <simdjson.h>

#include "base/error.h"

namespace triga::tokenization {

// A view: the parsed document must outlive it.
class JsonNode {
 public:
  JsonNode(simdjson::dom::element value, std::string path) : value_(value), path_(std::move(path)) {}

  // Such as "model.vocab".
  std::string_view path() const { return path_.empty() ? "the top level" : std::string_view(path_); }

  // Empty when the member is absent or null.
  std::optional<JsonNode> find(std::string_view key) const {
    simdjson::dom::element member;
    if (object().at_key(key).get(member) != simdjson::SUCCESS || member.is_null()) return std::nullopt;
    return JsonNode(member, path_of(key));
  }

  JsonNode at(std::string_view key) const {
    std::optional<JsonNode> member = find(key);
    if (!member) fail(ErrorKind::kInvalidFile, "{} is missing", path_of(key));
    return std::move(*member);
  }

  bool flag(std::string_view key, bool otherwise) const {
    const std::optional<JsonNode> member = find(key);
    return member ? member->as<bool>("true or false") : otherwise;
  }

  template <class Visit>
  void for_each_item(Visit visit) const {
    size_t index = 0;
    for (const simdjson::dom::element item : array())
      visit(JsonNode(item, fmt::format("{}[{}]", path_, index++)));
  }

  std::string_view string() const { return as<std::string_view>("a string"); }
  int64_t integer() const { return as<int64_t>("an integer"); }
  double number() const { return as<double>("a number"); }
  simdjson::dom::array array() const { return as<simdjson::dom::array>("a list"); }
  simdjson::dom::object object() const { return as<simdjson::dom::object>("an object"); }

  // For a string that names something which Triga does not run.
  [[noreturn]] void refuse(std::string_view supported) const {
    fail(ErrorKind::kUnsupported, "{} is {}, which is not supported. Triga runs {}.", path(), quote(string()),
         supported);
  }

  [[noreturn]] void fail_expecting(std::string_view expected) const {
    const std::string found = value_.is_string() ? "the string " + quote(value_.get_string().value_unsafe())
                                                 : quote(simdjson::minify(value_));
    fail(ErrorKind::kInvalidFile, "{} should be {}, but is {}", path(), expected, found);
  }

 private:
  template <class Value>
  Value as(std::string_view expected) const {
    Value result{};
    if (value_.get(result) != simdjson::SUCCESS) fail_expecting(expected);
    return result;
  }

  std::string path_of(std::string_view key) const {
    const bool is_name =
        key.size() < 32 &&
        std::ranges::all_of(key, [](unsigned char c) { return std::isalpha(c) || c == '_'; });
    return path_ + (path_.empty() ? "" : ".") + (is_name ? std::string(key) : quote(key));
  }

  simdjson::dom::element value_;
  std::string path_;
};

}  // namespace triga::tokenization
