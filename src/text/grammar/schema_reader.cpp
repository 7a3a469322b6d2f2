#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <iterator>
#include <utility>

#include <nlohmann/json.hpp>

#include "text/grammar/string_formats.h"
#include "text/grammar/subschema.h"

namespace triga::grammar {
namespace {

// JSON Schema's other assertions. By its rules, a keyword that it does not know is an annotation.
constexpr std::array<std::string_view, 14> kUnenforceable = {"if",
                                                             "contains",
                                                             "contentSchema",
                                                             "dependentRequired",
                                                             "dependentSchemas",
                                                             "dependencies",
                                                             "unevaluatedItems",
                                                             "unevaluatedProperties",
                                                             "$dynamicRef",
                                                             "$recursiveRef",
                                                             "divisibleBy",
                                                             "disallow",
                                                             "extends",
                                                             "propertyDependencies"};

constexpr std::array<std::pair<std::string_view, Types>, 7> kTypeNames = {{{"null", kNull},
                                                                           {"boolean", kBoolean},
                                                                           {"integer", kInteger},
                                                                           {"number", kNumber},
                                                                           {"string", kString},
                                                                           {"array", kArray},
                                                                           {"object", kObject}}};
constexpr Number kInfinity = std::numeric_limits<Number>::infinity();

const std::string& text_of(const Json& value) { return value.get_ref<const std::string&>(); }
const Json::object_t& members_of(const Json& value) { return value.get_ref<const Json::object_t&>(); }
bool is_true(const Json* value) { return value != nullptr && value->is_boolean() && value->get<bool>(); }

Number number_of(const Json& value) {
  if (value.is_number_unsigned()) return static_cast<Number>(value.get<uint64_t>());
  return value.is_number_integer() ? static_cast<Number>(value.get<int64_t>()) : value.get<double>();
}

// A step of a path.
std::string member_name(std::string_view key) {
  const bool is_plain = !key.empty() && key.size() <= 64 && std::ranges::all_of(key, [](char c) {
    return c > ' ' && c <= '~' && c != '.' && c != '"';
  });
  return is_plain ? fmt::format(".{}", key) : fmt::format("[{}]", quote(key));
}

std::string without_percent_escapes(std::string_view text) {
  std::string bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%' && i + 2 < text.size() && hex_value(text[i + 1]) >= 0 && hex_value(text[i + 2]) >= 0) {
      bytes += static_cast<char>(hex_value(text[i + 1]) * 16 + hex_value(text[i + 2]));
      i += 2;
    } else {
      bytes += text[i];
    }
  }
  return bytes;
}

std::vector<std::string> pointer_steps(std::string_view pointer) {
  std::vector<std::string> steps;
  for (size_t i = 0; i < pointer.size(); ++i) {
    if (pointer[i] == '/') {
      steps.emplace_back();
    } else if (pointer.substr(i, 2) == "~0" || pointer.substr(i, 2) == "~1") {
      steps.back() += pointer[++i] == '0' ? '~' : '/';
    } else {
      steps.back() += pointer[i];
    }
  }
  return steps;
}

// Reads one subschema at a time from a queue, so that no depth of nesting or of references takes stack.
class Reader {
 public:
  Reader(const Schema& schema, Budget& budget) : schema_(schema), budget_(budget) {}

  std::vector<Subschema> read() {
    add(schema_.node, Role::kSchema, std::nullopt, std::string(schema_.path));
    for (; id_ < sources_.size(); ++id_) {
      const auto [value, role] = sources_[id_];
      json_ = value;
      out_ = std::move(subschemas_[id_]);
      subschemas_[id_] = {.parent = out_.parent, .name = out_.name};
      if (role == Role::kConstant) {
        read_constant();
      } else {
        read_subschema(role);
      }
      subschemas_[id_] = std::move(out_);
    }
    if (rebased_ && !id_of_reference_.empty()) {
      id_ = *rebased_;
      unsupported("$id", "references are resolved only against the whole schema");
    }
    refuse_cycles();
    return std::move(subschemas_);
  }

 private:
  enum class Role { kSchema, kSchemaWithoutNullable, kConstant };

  [[noreturn]] void invalid(std::string_view keyword, std::string_view wanted, const Json& value) const {
    const std::string found = value.is_structured()
                                  ? fmt::format("{} {}", value.empty() ? "an empty" : "an", value.type_name())
                              : value.is_string() ? quote(text_of(value))
                                                  : dump_json(value);
    fail(ErrorKind::kInvalidArgument, "{}{} must be {}, not {}", path_of(subschemas_, id_),
         keyword.empty() ? "" : member_name(keyword), wanted, found);
  }

  [[noreturn]] void unsupported(std::string_view keyword, std::string_view reason) const {
    fail(ErrorKind::kUnsupported, "{}: \"{}\" cannot be enforced: {}", path_of(subschemas_, id_), keyword,
         reason);
  }

  SubschemaId add(const Json& value, Role role, std::optional<SubschemaId> parent, std::string name) {
    const auto [entry, is_new] = id_of_source_.try_emplace({&value, role}, sources_.size());
    if (!is_new) return entry->second;
    if (sources_.size() == kMaxSubschemas) {
      fail(ErrorKind::kLimitExceeded, "{} has more than the limit of {} subschemas and constants",
           schema_.path, kMaxSubschemas);
    }
    budget_.spend(200);
    sources_.emplace_back(&value, role);
    subschemas_.push_back({.parent = parent, .name = std::move(name)});
    return entry->second;
  }

  SubschemaId child(const Json& value, std::string name, Role role = Role::kSchema) {
    return add(value, role, id_, std::move(name));
  }

  std::vector<SubschemaId> children(std::string_view keyword, const Json& list, Role role = Role::kSchema) {
    if (!list.is_array()) invalid(keyword, "an array", list);
    std::vector<SubschemaId> ids;
    ids.reserve(list.size());
    for (const Json& item : list)
      ids.push_back(child(item, fmt::format(".{}[{}]", keyword, ids.size()), role));
    return ids;
  }

  // A string's text, counted against the limit.
  const std::string& kept(const Json& string) {
    count_text(text_of(string));
    return text_of(string);
  }

  void count_text(std::string_view text) {
    text_bytes_ += text.size() + 1;
    if (text_bytes_ > kMaxSchemaTextBytes) {
      fail(ErrorKind::kLimitExceeded,
           "{} has more than the limit of {} bytes of names, constants and patterns", schema_.path,
           kMaxSchemaTextBytes);
    }
  }

  // A keyword that constrains the value itself.
  const Json* own(std::string_view keyword) {
    const Json* value = find_member(*json_, keyword);
    out_.has_own_keywords |= value != nullptr;
    return value;
  }

  std::optional<SubschemaId> own_child(std::string_view keyword) {
    const Json* value = own(keyword);
    if (value == nullptr) return std::nullopt;
    return child(*value, member_name(keyword));
  }

  const std::string* own_string(std::string_view keyword) {
    const Json* value = own(keyword);
    if (value != nullptr && !value->is_string()) invalid(keyword, "a string", *value);
    return value == nullptr ? nullptr : &text_of(*value);
  }

  const Json* own_object(std::string_view keyword) {
    const Json* value = own(keyword);
    if (value != nullptr && !value->is_object()) invalid(keyword, "an object", *value);
    return value;
  }

  std::optional<Number> own_number(std::string_view keyword) {
    const Json* value = own(keyword);
    if (value == nullptr) return std::nullopt;
    if (!value->is_number() || !std::isfinite(number_of(*value))) invalid(keyword, "a number", *value);
    return number_of(*value);
  }

  CountRange own_counts(std::string_view least, std::string_view most) {
    const auto count = [&](std::string_view keyword, Number absent, Number largest) {
      const Number value = own_number(keyword).value_or(absent);
      if (value < 0 || value != std::floor(value)) invalid(keyword, "a whole number", *own(keyword));
      return static_cast<uint32_t>(std::min(value, largest));
    };
    return {count(least, 0, kNoLimit - 1), count(most, kNoLimit, kNoLimit)};
  }

  void read_constant() {
    const Json& value = *json_;
    Bounds& bounds = out_.bounds;
    const auto size = static_cast<uint32_t>(value.size());
    out_.has_own_keywords = true;
    if (value.is_array()) {
      bounds = {.types = kArray, .items = {size, size}};
      out_.prefix_items = children("const", value, Role::kConstant);
    } else if (value.is_object()) {
      bounds = {.types = kObject, .properties = {size, size}};
      read_properties(value, "", Role::kConstant);
      out_.required = out_.property_order;
    } else if (value.is_string()) {
      const std::string& text = kept(value);
      const auto length = static_cast<uint32_t>(characters_in(text));
      bounds = {.types = kString, .length = {length, length}};
      out_.scalar = {dump_json(value), text};
    } else if (value.is_number()) {
      const Number number = number_of(value);
      if (!std::isfinite(number)) invalid("", "a finite number", value);
      bounds = {.types = number == std::floor(number) ? kInteger : kFraction, .numbers = {number, number}};
      out_.scalar = {dump_json(value), {}};
    } else {
      bounds.types = value.is_null() ? kNull : kBoolean;
      out_.scalar = {dump_json(value), {}};
    }
  }

  void read_subschema(Role role) {
    if (json_->is_boolean()) {
      if (!json_->get<bool>()) forbid_everything();
      return;
    }
    if (!json_->is_object()) invalid("", "a schema, which is an object or a Boolean", *json_);
    budget_.spend(16 * json_->size());
    if (role == Role::kSchema && is_true(find_member(*json_, "nullable"))) {
      static const Json kNullValue;
      out_.any_of.push_back(
          {{child(*json_, "", Role::kSchemaWithoutNullable), child(kNullValue, "", Role::kConstant)}});
      return;
    }
    for (const std::string_view keyword : kUnenforceable) {
      const Json* value = find_member(*json_, keyword);
      if (value == nullptr || (keyword.starts_with("unevaluated") && is_true(value))) continue;
      unsupported(keyword, "it is not supported");
    }
    read_applicators();
    read_types();
    read_number_keywords();
    read_string_keywords();
    read_array_keywords();
    read_object_keywords();
  }

  void forbid_everything() {
    out_.has_own_keywords = true;
    out_.bounds.types = 0;
  }

  void read_applicators() {
    note_base(*json_);
    if (const Json* reference = find_member(*json_, "$ref")) out_.all_of.push_back(resolve(*reference));
    if (const Json* list = find_member(*json_, "allOf")) {
      std::ranges::copy(children("allOf", *list), std::back_inserter(out_.all_of));
    }
    for (const auto& [keyword, value] : members_of(*json_)) {  // null is a constant like any other
      if (keyword == "const") out_.all_of.push_back(child(value, ".const", Role::kConstant));
    }
    if (const Json* list = find_member(*json_, "enum")) {
      out_.any_of.push_back({children("enum", *list, Role::kConstant)});
    }
    if (const Json* list = find_member(*json_, "anyOf")) out_.any_of.push_back({children("anyOf", *list)});
    if (const Json* list = find_member(*json_, "oneOf"))
      out_.any_of.push_back({children("oneOf", *list), true});
    if (const Json* negated = find_member(*json_, "not")) {
      if (is_true(negated) || (negated->is_object() && negated->empty())) {
        forbid_everything();
      } else {
        out_.negated = child(*negated, ".not");
      }
    }
  }

  void note_base(const Json& value) {
    const Json* base = find_member(value, "$id");
    if (base != nullptr && base->is_string() && !text_of(*base).starts_with('#') && &value != &schema_.root) {
      rebased_ = id_;
    }
  }

  SubschemaId resolve(const Json& reference) {
    if (!reference.is_string()) invalid("$ref", "a string", reference);
    const std::string& text = text_of(reference);
    if (const auto known = id_of_reference_.find(text); known != id_of_reference_.end()) return known->second;
    const std::string fragment = without_percent_escapes(kept(reference));
    if (fragment != "#" && !fragment.starts_with("#/")) {
      unsupported("$ref", quote(text) + " is no pointer into this schema, such as \"#/$defs/Name\"");
    }
    const Json* target = &schema_.root;
    std::string path(target == &schema_.node ? schema_.path : "#");
    for (const std::string& step : pointer_steps(std::string_view(fragment).substr(1))) {
      budget_.spend(target->size());
      note_base(*target);
      size_t index = 0;
      const char* end = step.data() + step.size();
      if (target->is_array() && !step.empty() &&
          std::from_chars(step.data(), end, index) == std::from_chars_result{end, {}}) {
        target = index < target->size() ? &(*target)[index] : nullptr;
      } else {
        target = find_member(*target, step);
      }
      if (target == nullptr) invalid("$ref", "a pointer to a part of the schema", reference);
      path += member_name(step);
    }
    return id_of_reference_[text] = add(*target, Role::kSchema, std::nullopt, std::move(path));
  }

  Types type_named(const Json& name) const {
    for (const auto& [known, types] : kTypeNames) {
      if (name.is_string() && text_of(name) == known) return types;
    }
    invalid("type", "null, boolean, integer, number, string, array or object", name);
  }

  void read_types() {
    const Json* type = own("type");
    if (type == nullptr) return;
    Types types = 0;
    if (type->is_array()) {
      for (const Json& name : *type) types |= type_named(name);
    } else {
      types = type_named(*type);
    }
    out_.bounds.types &= types;
  }

  // The lower bound, or with a `sign` of -1 the upper one, negated. Draft 4's exclusive keywords are flags.
  Number bound(std::string_view inclusive, std::string_view exclusive, int sign) {
    const std::optional<Number> stated = own_number(inclusive);
    const Number least = stated ? sign * *stated : -kInfinity;
    const Json* other = own(exclusive);
    if (other == nullptr) return least;
    if (other->is_boolean()) return stated && is_true(other) ? std::nextafter(least, kInfinity) : least;
    return std::max(least, std::nextafter(sign * *own_number(exclusive), kInfinity));
  }

  void read_number_keywords() {
    NumberRange& range = out_.bounds.numbers;
    range.least = bound("minimum", "exclusiveMinimum", 1);
    range.most = -bound("maximum", "exclusiveMaximum", -1);
    const std::optional<Number> multiple = own_number("multipleOf");
    if (!multiple || (out_.bounds.types & kNumber) == 0) return;
    if (*multiple <= 0) invalid("multipleOf", "greater than 0", *own("multipleOf"));
    const Number step = *multiple * kStepsInOne;
    if (step != std::floor(step) || step > 1e18L) {
      unsupported(
          "multipleOf",
          "validators divide in floating point, so it must be a whole number or a number of sixteenths");
    }
    range.step = static_cast<uint64_t>(step);
  }

  void read_string_keywords() {
    out_.bounds.length = own_counts("minLength", "maxLength");
    out_.pattern = own_string("pattern");
    if (out_.pattern != nullptr) count_text(*out_.pattern);
    if (const std::string* format = own_string("format")) out_.format = format_pattern(*format);
  }

  void read_array_keywords() {
    out_.bounds.items = own_counts("minItems", "maxItems");
    const Json* unique = own("uniqueItems");
    if (unique != nullptr && !unique->is_boolean()) invalid("uniqueItems", "true or false", *unique);
    out_.bounds.unique_items = is_true(unique);
    const Json* prefix = own("prefixItems");
    if (const Json* items = own("items"); items != nullptr && items->is_array() && prefix == nullptr) {
      out_.prefix_items = children("items", *items);
      out_.other_items = own_child("additionalItems");
      return;
    }
    if (prefix != nullptr) out_.prefix_items = children("prefixItems", *prefix);
    out_.other_items = own_child("items");
  }

  void read_properties(const Json& object, const std::string& prefix, Role role) {
    out_.declares_properties = true;
    for (const auto& [name, value] : members_of(object)) {
      count_text(name);
      out_.property_order.push_back(name);
      out_.properties[name] = child(value, prefix + member_name(name), role);
    }
  }

  void read_object_keywords() {
    out_.bounds.properties = own_counts("minProperties", "maxProperties");
    if (const Json* properties = own_object("properties"))
      read_properties(*properties, ".properties", Role::kSchema);
    if (const Json* patterns = own_object("patternProperties")) {
      for (const auto& [pattern, value] : members_of(*patterns)) {
        count_text(pattern);
        out_.pattern_properties.emplace_back(pattern,
                                             child(value, ".patternProperties" + member_name(pattern)));
      }
    }
    out_.other_properties = own_child("additionalProperties");
    out_.property_names = own_child("propertyNames");
    if (const Json* required = own("required")) {
      if (!required->is_array()) invalid("required", "an array of names", *required);
      for (const Json& name : *required) {
        if (!name.is_string()) invalid("required", "an array of names", name);
        out_.required.push_back(kept(name));
      }
    }
  }

  // A subschema that applies itself to the same value has no meaning. Kahn's sort leaves those over.
  void refuse_cycles() const {
    std::vector<std::vector<SubschemaId>> users(subschemas_.size());
    std::vector<size_t> waiting(subschemas_.size());
    std::vector<SubschemaId> sorted;
    for (SubschemaId id = 0; id < subschemas_.size(); ++id) {
      const Subschema& subschema = subschemas_[id];
      std::vector<SubschemaId> applied = subschema.all_of;
      for (const Options& any : subschema.any_of)
        applied.insert(applied.end(), any.options.begin(), any.options.end());
      if (subschema.negated) applied.push_back(*subschema.negated);
      for (const SubschemaId other : applied) users[other].push_back(id);
      waiting[id] = applied.size();
      if (applied.empty()) sorted.push_back(id);
    }
    for (size_t i = 0; i < sorted.size(); ++i) {
      for (const SubschemaId user : users[sorted[i]]) {
        if (--waiting[user] == 0) sorted.push_back(user);
      }
    }
    for (auto id = static_cast<SubschemaId>(subschemas_.size()); id-- > 0;) {
      if (waiting[id] == 0) continue;
      fail(ErrorKind::kInvalidArgument,
           "{}: \"$ref\" leads round in a circle without entering an object or an array",
           path_of(subschemas_, id));
    }
  }

  const Schema& schema_;
  Budget& budget_;
  std::vector<Subschema> subschemas_;
  std::vector<std::pair<const Json*, Role>> sources_;  // [subschemas]
  std::map<std::pair<const Json*, Role>, SubschemaId> id_of_source_;
  std::map<std::string_view, SubschemaId> id_of_reference_;
  std::optional<SubschemaId> rebased_;  // one that has a base URI of its own, or refers through one that has
  size_t text_bytes_ = 0;

  // The one being read. It is kept apart, as adding its children moves `subschemas_`.
  SubschemaId id_ = 0;
  const Json* json_ = nullptr;
  Subschema out_;
};

}  // namespace

std::vector<Subschema> read_schema(const Schema& schema, Budget& budget) {
  return Reader(schema, budget).read();
}

std::string path_of(const std::vector<Subschema>& subschemas, SubschemaId id) {
  std::string path;
  for (std::optional<SubschemaId> at = id; at; at = subschemas[*at].parent)
    path.insert(0, subschemas[*at].name);
  return path;
}

}  // namespace triga::grammar
