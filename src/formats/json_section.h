// An object in one of a folder's JSON files, read by key, with errors that name the file, the key and the
// value.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json.h"
#include "formats/config_rules.h"

namespace triga {

// Copies share the parsed file, and views into it live as long as any of them.
class JsonSection {
 public:
  static JsonSection open(const std::filesystem::path& path);
  // `file` stands for the text in errors.
  JsonSection(std::string_view text, std::string file);

  const std::string& file() const { return file_; }
  // Such as "rope_scaling.factor".
  std::string path_of(std::string_view key) const { return prefix_ + std::string(key); }

  // Empty when the key is absent or null; kInvalidFile when its type is another or it is out of range.
  std::optional<bool> boolean(std::string_view key) const;
  std::optional<int64_t> integer(std::string_view key) const;
  std::optional<size_t> size(std::string_view key, size_t limit) const;  // at least 1
  std::optional<double> number(std::string_view key) const;
  std::optional<double> number(std::string_view key, Interval range) const;
  std::optional<std::string_view> string(std::string_view key) const;
  std::optional<std::vector<std::string_view>> strings(std::string_view key) const;
  std::optional<std::vector<float>> numbers(std::string_view key, Interval range) const;
  std::vector<int64_t> integers(std::string_view key) const;  // from one integer or a list of them

  // The object under `key`. If there is none, a section in which every key is absent.
  JsonSection section(std::string_view key) const;
  // The objects in the list under `key`.
  std::vector<JsonSection> sections(std::string_view key) const;

  // This section, with the keys of the object under `key` laid over its own.
  JsonSection overlaid_with(std::string_view key) const;

  // Neither absent, null nor an empty object.
  bool has(std::string_view key) const;
  bool is_null(std::string_view key) const;

  // In the file's order, less those that are null.
  std::vector<std::string_view> keys() const;
  // For an object whose values are all strings.
  std::vector<std::pair<std::string_view, std::string_view>> string_members() const;

 private:
  const Json* find(std::string_view key) const;
  int64_t to_integer(std::string_view key, const Json& value) const;
  std::string_view to_string(std::string_view key, const Json& value) const;
  [[noreturn]] void refuse(std::string_view key, const Json& value, std::string_view expected) const;

  std::shared_ptr<const Json> root_;
  std::vector<const Json*> objects_;  // searched in order
  std::string file_;
  std::string prefix_;
};

}  // namespace triga
