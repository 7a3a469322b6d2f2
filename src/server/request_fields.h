// Typed fields of a JSON request. Null is absent, and a wrong one throws an ApiError that names it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "triga/token.h"

namespace triga::server {

[[noreturn]] void refuse_field(std::string_view name, std::string_view expected, const Json& given);

// Takes 3.0 for 3, as some languages have only one kind of number.
int64_t as_integer(const Json& value, std::string_view name, int64_t least, int64_t most);
float as_float(const Json& value, std::string_view name);
std::vector<TokenId> as_token_ids(const Json& value, std::string_view name);

// A view of an object.
class Fields {
 public:
  // `path` is how errors name the object; it is empty for the body.
  explicit Fields(const Json& object, std::string path = {});

  const Json* find(std::string_view key) const { return find_member(object_, key); }
  const Json& required(std::string_view key) const;

  std::optional<bool> boolean(std::string_view key) const;
  std::optional<int64_t> integer(std::string_view key, int64_t least, int64_t most) const;
  std::optional<float> number(std::string_view key) const;
  std::optional<std::string> string(std::string_view key) const;
  std::optional<Fields> object(std::string_view key) const;

 private:
  std::string name_of(std::string_view key) const;

  const Json& object_;
  std::string path_;
};

}  // namespace triga::server
