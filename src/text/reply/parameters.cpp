#include "text/reply/parameters.h"

#include <map>
#include <set>
#include <string>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace triga::reply {
namespace {

// A schema that is not enforced has met no limits. Past these, a parameter may be of any type.
constexpr size_t kMostReferences = 256;
constexpr int kMostDepth = 32;

constexpr std::pair<std::string_view, Types> kTypeNames[] = {
    {"null", kNull},     {"boolean", kBoolean}, {"integer", kInteger}, {"number", kInteger | kFraction},
    {"string", kString}, {"array", kArray},     {"object", kObject},
};

// These tie parameters to each other, or speak of names that are not listed.
constexpr std::string_view kJointKeywords[] = {"$ref",
                                               "allOf",
                                               "anyOf",
                                               "const",
                                               "dependencies",
                                               "dependentRequired",
                                               "dependentSchemas",
                                               "enum",
                                               "if",
                                               "maxProperties",
                                               "minProperties",
                                               "not",
                                               "oneOf",
                                               "patternProperties",
                                               "propertyNames"};

const std::string* string_in(const Json* value) {
  return value != nullptr && value->is_string() ? &value->get_ref<const std::string&>() : nullptr;
}

// Null if the schema has no reference that leads anywhere.
const Json* referred_to(const Json& schema, const Json& root) {
  const std::string* reference = string_in(find_member(schema, "$ref"));
  if (reference == nullptr || !reference->starts_with('#')) return nullptr;
  try {
    return &root.at(Json::json_pointer(reference->substr(1)));
  } catch (const Json::exception&) {
    return nullptr;
  }
}

// zod and pydantic put a named or recursive model behind a reference.
const Json& top_level(const Json& root) {
  const Json* target = find_member(root, "properties") == nullptr ? referred_to(root, root) : nullptr;
  return target != nullptr ? *target : root;
}

Types type_named(const Json& name) {
  const std::string* text = string_in(&name);
  for (const auto& [known, types] : kTypeNames) {
    if (text != nullptr && *text == known) return types;
  }
  return kAnyType;
}

Types type_of_value(const Json& value) {
  if (value.is_number()) return value.is_number_float() ? kFraction : kInteger;
  return type_named(value.type_name());
}

// Of an array's items, or of a value alone.
template <class TypesOf>
Types union_of(const Json& items, TypesOf types_of) {
  if (!items.is_array()) return types_of(items);
  Types types = 0;
  for (const Json& item : items) types |= types_of(item);
  return types;
}

class TypeFinder {
 public:
  explicit TypeFinder(const Json& root) : root_(root) {}

  Types admitted_by(const Json& schema, int depth = 0) {
    if (depth > kMostDepth) return kAnyType;
    const auto of_schema = [&](const Json& inner) { return admitted_by(inner, depth + 1); };
    Types types = through_reference(schema, depth);
    if (const Json* names = find_member(schema, "type")) types &= union_of(*names, type_named);
    if (const Json* values = find_member(schema, "enum")) types &= union_of(*values, type_of_value);
    if (const Json* value = find_member(schema, "const")) types &= type_of_value(*value);
    for (const std::string_view keyword : {"anyOf", "oneOf"}) {
      if (const Json* options = find_member(schema, keyword)) types &= union_of(*options, of_schema);
    }
    if (const Json* parts = find_member(schema, "allOf"); parts != nullptr && parts->is_array()) {
      for (const Json& part : *parts) types &= of_schema(part);
    }
    return types;
  }

 private:
  Types through_reference(const Json& schema, int depth) {
    const std::string* reference = string_in(find_member(schema, "$ref"));
    if (reference == nullptr) return kAnyType;
    if (const auto known = referred_.find(*reference); known != referred_.end()) return known->second;
    if (referred_.size() == kMostReferences) return kAnyType;
    Types& types = referred_[*reference] = kAnyType;  // which is what a loop finds
    if (const Json* target = referred_to(schema, root_)) types = admitted_by(*target, depth + 1);
    return types;
  }

  const Json& root_;
  std::map<std::string_view, Types> referred_;
};

Types admitted_types(const Json& root) { return TypeFinder(root).admitted_by(root); }

void check_admits_objects(const RequestedSchema& schema) {
  if ((admitted_types(*schema.node) & kObject) == 0) {
    fail(ErrorKind::kInvalidArgument, "{} must describe an object", schema.path);
  }
}

std::set<std::string_view> required_names(const Json& schema, std::string_view path) {
  std::set<std::string_view> names;
  const Json* required = find_member(schema, "required");
  if (required == nullptr) return names;
  for (const Json& name : *required) {
    if (!required->is_array() || !name.is_string()) {
      fail(ErrorKind::kInvalidArgument, "{}.required must be an array of strings", path);
    }
    names.insert(*string_in(&name));
  }
  return names;
}

}  // namespace

ParameterTypes parameter_types(const RequestedTool& tool) {
  const Json* root = tool.parameters.node;
  const Json* properties = root == nullptr ? nullptr : find_member(top_level(*root), "properties");
  ParameterTypes types;
  if (properties == nullptr || !properties->is_object()) return types;
  TypeFinder finder(*root);
  for (const auto& [name, schema] : properties->get_ref<const Json::object_t&>()) {
    types[name] = finder.admitted_by(schema);
  }
  return types;
}

std::shared_ptr<const Json> object_schema(const RequestedTool& tool) {
  const Json* given = tool.parameters.node;
  // Clients send {} for a tool that has no parameters.
  if (given == nullptr || given->empty()) return std::make_shared<const Json>(empty_object_schema());
  check_admits_objects(tool.parameters);
  auto schema = std::make_shared<Json>(*given);
  if (admitted_types(*given) != kObject) (*schema)["type"] = "object";
  return schema;
}

std::optional<std::vector<Parameter>> list_parameters(const RequestedTool& tool) {
  static const Json& kAnything = *new Json(Json::object());
  const auto& [root, path] = tool.parameters;
  std::vector<Parameter> parameters;
  if (root == nullptr || root->empty()) return parameters;
  check_admits_objects(tool.parameters);
  const Json& schema = top_level(*root);
  for (const std::string_view keyword : kJointKeywords) {
    if (find_member(schema, keyword) == nullptr) continue;
    fail(ErrorKind::kUnsupported,
         "{} has {}, which cannot be enforced there for a model that writes parameters one by one", path,
         keyword);
  }

  std::set<std::string_view> unlisted = required_names(schema, path);
  const Json* properties = find_member(schema, "properties");
  const Json* others = find_member(schema, "additionalProperties");
  if (properties == nullptr && unlisted.empty() && (others == nullptr || *others == true))
    return std::nullopt;
  if (properties != nullptr) {
    if (!properties->is_object()) fail(ErrorKind::kInvalidArgument, "{}.properties must be an object", path);
    for (const auto& [name, node] : properties->get_ref<const Json::object_t&>()) {
      parameters.push_back(
          {name, {&node, fmt::format("{}.properties.{}", path, name)}, unlisted.erase(name) > 0});
    }
  }
  for (const std::string_view name : unlisted) {
    parameters.push_back(
        {name, {others != nullptr ? others : &kAnything, path + ".additionalProperties"}, true});
  }
  return parameters;
}

}  // namespace triga::reply
