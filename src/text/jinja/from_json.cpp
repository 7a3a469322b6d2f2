#include "text/jinja/from_json.h"

#include <nlohmann/json.hpp>

#include "text/jinja/errors.h"
#include "text/jinja/objects.h"

namespace triga::jinja {
namespace {

Value from_string(std::string_view bytes, Origin origin) {
  if (const std::optional<size_t> at = find_invalid_utf8(bytes)) {
    reject("the string {} is not valid UTF-8 at byte {}", quote(bytes), *at);
  }
  return Value::string(bytes, origin);
}

Value convert(const Json& json, Origin origin, size_t depth) {
  if (depth > kMaxValueDepth) {
    fail(ErrorKind::kLimitExceeded, "JSON nests deeper than the limit of {} levels", kMaxValueDepth);
  }
  if (json.is_null()) return Value::none();
  if (json.is_boolean()) return Value::boolean(json.get<bool>());
  if (json.is_number_float()) return Value::real(json.get<double>());
  if (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX) {
    return Value::object(make_metered<WideInteger>(json.get<uint64_t>()));
  }
  if (json.is_number()) return Value::integer(json.get<int64_t>());
  if (json.is_string()) return from_string(json.get_ref<const std::string&>(), origin);
  if (json.is_array()) {
    Values items;
    for (const Json& item : json) items.push_back(convert(item, origin, depth + 1));
    return Value::list(std::move(items));
  }
  if (!json.is_object()) reject("a template cannot take {} data", json.type_name());
  Dict entries;
  for (const auto& [key, value] : json.get_ref<const Json::object_t&>()) {
    entries.set(from_string(key, origin), convert(value, origin, depth + 1));
  }
  return Value::dict(std::move(entries));
}

}  // namespace

Value from_json(const Json& json, Origin origin) { return convert(json, origin, 0); }

Value from_json_text(std::string_view text, std::string_view source, Origin origin) {
  return from_json(parse_json(text, source), origin);
}

}  // namespace triga::jinja
