#include "base/json.h"

#include <unordered_map>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/utf8.h"

namespace triga {
namespace {

// The library's own builder has no limits, and searches an ordered object from its start for every key.
class BoundedBuilder final : public nlohmann::json_sax<Json> {
 public:
  explicit BoundedBuilder(std::string_view source) : source_(source) {}

  Json take() { return std::move(root_); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t&) override { return add(value); }
  bool string(string_t& value) override { return add(std::move(value)); }
  bool binary(binary_t&) override { return false; }
  bool start_object(size_t) override { return open(true); }
  bool start_array(size_t) override { return open(false); }

  bool key(string_t& name) override {
    Container& top = open_.back();
    const auto [entry, is_new] = top.slot_of_key.try_emplace(name, top.values.size());
    top.slot = entry->second;
    if (is_new) {
      top.keys.push_back(std::move(name));
      top.values.emplace_back();
    }
    return true;
  }

  bool end_object() override {
    Container top = close();
    Json::object_t members;
    members.reserve(top.keys.size());
    for (size_t i = 0; i < top.keys.size(); ++i) {
      members.emplace_back(std::move(top.keys[i]), std::move(top.values[i]));
    }
    return add(std::move(members));
  }

  bool end_array() override { return add(close().values); }

  bool parse_error(size_t, const std::string&, const Json::exception& error) override {
    std::string_view reason = error.what();
    reason.remove_prefix(reason.find("] ") + 2);               // the library's error code
    reason = reason.substr(0, reason.find("; last read: '"));  // may be megabytes of anything
    fail(ErrorKind::kInvalidFile, "{} is not valid JSON: {}", source_, reason.substr(0, 200));
  }

 private:
  struct Container {
    bool is_object = false;
    Json::array_t values;
    std::vector<std::string> keys;
    std::unordered_map<std::string, size_t> slot_of_key;
    size_t slot = 0;  // where an object's next value goes
  };

  bool open(bool is_object) {
    if (open_.size() == kMaxJsonDepth) {
      fail(ErrorKind::kLimitExceeded, "{} nests deeper than the limit of {} levels", source_, kMaxJsonDepth);
    }
    open_.emplace_back().is_object = is_object;
    return true;
  }

  Container close() {
    Container top = std::move(open_.back());
    open_.pop_back();
    return top;
  }

  bool add(Json value) {
    if (++count_ > kMaxJsonValues) {
      fail(ErrorKind::kLimitExceeded, "{} has more than the limit of {} values", source_, kMaxJsonValues);
    }
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (Container& top = open_.back(); top.is_object) {
      top.values[top.slot] = std::move(value);
    } else {
      top.values.push_back(std::move(value));
    }
    return true;
  }

  std::string_view source_;
  std::vector<Container> open_;
  Json root_;
  size_t count_ = 0;
};

}  // namespace

Json parse_json(std::string_view text, std::string_view source) {
  if (text.size() > kMaxJsonBytes) {
    fail(ErrorKind::kLimitExceeded, "{} has {} bytes, more than the limit of {}", source, text.size(),
         kMaxJsonBytes);
  }
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    fail(ErrorKind::kInvalidFile, "{} is in UTF-16. Save it as UTF-8.", source);
  }
  text = without_bom(text);
  if (text.empty()) fail(ErrorKind::kInvalidFile, "{} is empty, not JSON", source);
  // The parser would take a NUL for the end of the text, and drop what follows.
  if (const size_t at = text.find('\0'); at != std::string_view::npos) {
    fail(ErrorKind::kInvalidFile, "{} is not valid JSON: it has a NUL at byte {}", source, at);
  }
  BoundedBuilder builder(source);
  Json::sax_parse(text, &builder);
  return builder.take();
}

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

const Json* find_member(const Json& object, std::string_view key) {
  if (!object.is_object()) return nullptr;
  for (const auto& [name, value] : object.get_ref<const Json::object_t&>()) {
    if (name == key) return value.is_null() ? nullptr : &value;
  }
  return nullptr;
}

std::string_view string_member(const Json& object, std::string_view key) {
  const Json* member = find_member(object, key);
  if (member == nullptr || !member->is_string()) return "";
  return member->get_ref<const std::string&>();
}

}  // namespace triga
