#include "placement/profile_json.h"

#include <array>
#include <cmath>
#include <limits>

#include <nlohmann/json.hpp>

namespace triga {
namespace {

// In the order of their enums.
constexpr std::array<std::string_view, 4> kKinds = {"wrong_result", "crash", "hang", "error"};
constexpr std::array<std::string_view, 5> kConditions = {"always", "shape", "fusion", "host_copy", "values"};
constexpr std::array<std::string_view, 2> kDepths = {"short", "full"};

// Of a cost. It keeps every sum of them finite.
constexpr double kMaxSeconds = 3600;

// A value, and where in the profile it is.
class Field {
 public:
  Field(const Json& value, std::string place) : value_(value), place_(std::move(place)) {}

  Field operator[](const std::string& key) const {
    expect(value_.is_object(), "an object");
    const auto member = value_.find(key);
    if (member == value_.end()) fail(ErrorKind::kInvalidFile, "{} is missing", place_of(key));
    return {*member, place_of(key)};
  }

  bool has(const std::string& key) const { return value_.contains(key); }

  std::vector<std::pair<std::string, Field>> members() const {
    expect(value_.is_object(), "an object");
    std::vector<std::pair<std::string, Field>> members;
    for (const auto& [key, value] : value_.get_ref<const Json::object_t&>())
      members.emplace_back(key, Field(value, place_of(quote(key))));
    return members;
  }

  std::vector<Field> items() const {
    expect(value_.is_array(), "a list");
    std::vector<Field> items;
    for (const Json& item : value_) items.emplace_back(item, fmt::format("{}[{}]", place_, items.size()));
    return items;
  }

  std::string text() const {
    expect(value_.is_string(), "a string");
    return value_.get<std::string>();
  }

  template <class Enum, size_t kCount>
  Enum choice(const std::array<std::string_view, kCount>& names) const {
    std::string choices;
    for (size_t index = 0; index < kCount; ++index) {
      if (text() == names[index]) return static_cast<Enum>(index);
      choices.append(index == 0 ? "one of " : ", ").append(names[index]);
    }
    refuse(choices);
  }

  // Tools that rewrite JSON may spell 8 as 8.0.
  size_t count_above(size_t floor) const {
    constexpr double kMax = 1e9;
    const double count = number();
    expect(count > static_cast<double>(floor) && count <= kMax && count == std::floor(count),
           fmt::format("a whole number from {} to {}", floor + 1, kMax));
    return static_cast<size_t>(count);
  }

  double seconds() const {
    expect(number() >= 0 && number() <= kMaxSeconds, fmt::format("seconds, from 0 to {}", kMaxSeconds));
    return number();
  }

  // JSON has no infinity, so null stands for it.
  double seconds_or_infinity() const { return value_.is_null() ? kInfinity : seconds(); }
  double magnitude() const {
    if (value_.is_null()) return kInfinity;
    expect(number() >= 0, "a number from 0, or null");
    return number();
  }

 private:
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  double number() const { return value_.is_number() ? value_.get<double>() : std::nan(""); }
  std::string place_of(const std::string& key) const { return place_.empty() ? key : place_ + '.' + key; }

  void expect(bool holds, std::string_view expected) const {
    if (!holds) refuse(expected);
  }

  [[noreturn]] void refuse(std::string_view expected) const {
    const std::string found = value_.is_string()   ? quote(value_.get_ref<const std::string&>())
                              : value_.is_array()  ? "a list"
                              : value_.is_object() ? "an object"
                                                   : dump_json(value_);
    fail(ErrorKind::kInvalidFile, "{} is {}, and must be {}", place_.empty() ? "the whole" : place_, found,
         expected);
  }

  const Json& value_;
  std::string place_;
};

Json finite_or_null(double value) { return std::isfinite(value) ? Json(value) : Json(); }

Json write_curve(const DeviceCosts::Curve& curve) {
  Json points = Json::array();
  for (const auto& [rows, seconds] : curve) points.push_back({{"rows", rows}, {"seconds", seconds}});
  return points;
}

DeviceCosts::Curve read_curve(const Field& points) {
  DeviceCosts::Curve curve;
  for (const Field& point : points.items())
    curve.push_back(
        {point["rows"].count_above(curve.empty() ? 0 : curve.back().rows), point["seconds"].seconds()});
  return curve;
}

DeviceCosts read_costs(const Field& field) {
  DeviceCosts costs{.submit = field["submit"].seconds(),
                    .per_byte = field["per_byte"].seconds(),
                    .per_node = field["per_node"].seconds(),
                    .per_value = field["per_value"].seconds_or_infinity(),
                    .attention = read_curve(field["attention"])};
  for (const auto& [format, points] : field["linear"].members()) {
    // A later release may know more formats.
    if (const auto dtype = parse_dtype(format)) costs.linear[*dtype] = read_curve(points);
  }
  if (field.has("delta_rule")) costs.delta_rule = read_curve(field["delta_rule"]);
  if (field.has("dense_attention")) costs.dense_attention = read_curve(field["dense_attention"]);
  return costs;
}

Fault read_fault(const Field& field) {
  Fault fault;
  fault.kind = field["kind"].choice<Fault::Kind>(kKinds);
  fault.op = field["op"].text();
  fault.node = field["node"].text();
  fault.condition = field["condition"].choice<Fault::Condition>(kConditions);
  fault.detail = field["detail"].text();
  fault.error = field["error"].magnitude();
  fault.tolerance = field["tolerance"].magnitude();
  for (const Field& node : field["quarantined"].items()) fault.quarantined.push_back(node.text());
  fault.case_file = field["case_file"].text();
  return fault;
}

ModelCheck read_check(const Field& field) {
  ModelCheck check;
  check.depth = field["depth"].choice<ModelCheck::Depth>(kDepths);
  for (const Field& fault : field["faults"].items()) check.faults.push_back(read_fault(fault));
  check.unusable = field["unusable"].text();
  check.rows = field["rows"].count_above(0);
  return check;
}

}  // namespace

std::string_view name(Fault::Kind kind) { return kKinds.at(static_cast<size_t>(kind)); }
std::string_view name(Fault::Condition condition) { return kConditions.at(static_cast<size_t>(condition)); }
std::string_view name(ModelCheck::Depth depth) { return kDepths.at(static_cast<size_t>(depth)); }

Json to_json(const DeviceCosts& costs) {
  Json linear = Json::object();
  for (const auto& [dtype, curve] : costs.linear) linear[std::string(name(dtype))] = write_curve(curve);
  Json json = {{"submit", costs.submit},
               {"per_byte", costs.per_byte},
               {"per_node", costs.per_node},
               {"per_value", finite_or_null(costs.per_value)},
               {"attention", write_curve(costs.attention)},
               {"linear", std::move(linear)}};
  if (costs.delta_rule) json["delta_rule"] = write_curve(*costs.delta_rule);
  if (costs.dense_attention) json["dense_attention"] = write_curve(*costs.dense_attention);
  return json;
}

Json to_json(const Fault& fault) {
  return {{"kind", name(fault.kind)},
          {"op", fault.op},
          {"node", fault.node},
          {"condition", name(fault.condition)},
          {"detail", fault.detail},
          {"error", finite_or_null(fault.error)},
          {"tolerance", finite_or_null(fault.tolerance)},
          {"quarantined", fault.quarantined},
          {"case_file", fault.case_file}};
}

Json to_json(const ModelCheck& check) {
  Json faults = Json::array();
  for (const Fault& fault : check.faults) faults.push_back(to_json(fault));
  return {{"depth", name(check.depth)},
          {"rows", check.rows},
          {"faults", std::move(faults)},
          {"unusable", check.unusable}};
}

Json to_json(const DeviceProfile& profile) {
  Json json = {{"costs", Json::object()}, {"checks", Json::object()}};
  for (const auto& [setting, costs] : profile.costs) json["costs"][setting] = to_json(costs);
  for (const auto& [model, check] : profile.checks) json["checks"][model] = to_json(check);
  return json;
}

DeviceCosts costs_from_json(const Json& costs) { return read_costs({costs, "costs"}); }
Fault fault_from_json(const Json& fault) { return read_fault({fault, "fault"}); }
ModelCheck check_from_json(const Json& check) { return read_check({check, "check"}); }

DeviceProfile profile_from_json(const Json& profile) {
  const Field root(profile, "");
  DeviceProfile read;
  for (const auto& [setting, costs] : root["costs"].members()) read.costs[setting] = read_costs(costs);
  for (const auto& [model, check] : root["checks"].members()) read.checks[model] = read_check(check);
  return read;
}

}  // namespace triga
