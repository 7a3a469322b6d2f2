// policy_probe FOLDER [STATISTICS [STATE ACTION]]: prints as JSON what the readers make of a policy. STATE is
// a JSON list in the robot's units, and ACTION one in the policy's; each is converted to the other.
#include <iostream>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "formats/policy/policy_checkpoint.h"
#include "formats/policy/policy_units.h"
#include "triga/log.h"

namespace triga {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StackShape, hidden, inner, layers, heads, kv_heads, head_dim, epsilon)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(VisionConfig, hidden, inner, layers, heads, patch, image_size, merge)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CameraFeature, key, robot_key, width, height, is_unused)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SmolVlaConfig, self_attention_period, marks_images, empty_cameras)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PolicyConfig, type, cameras, state_size, action_size, padded_state_size,
                                   padded_action_size, chunk_size, action_steps, max_task_tokens, flow_steps,
                                   min_period, max_period, vision, vocab_size, backbone, expert)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PolicyNeeds, backbone, tokenizer)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Scaling, scale, offset)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PolicyUnits, state, action, relative, adapts_to_aloha)

namespace {

nlohmann::json names_in_file(const Checkpoint& part) {
  nlohmann::json names = nlohmann::json::object();
  for (const auto& [key, tensor] : part.tensors) names[key] = tensor.name;
  return names;
}

nlohmann::json probe(const std::vector<std::string>& arguments) {
  const std::string& folder = arguments.at(0);
  const PolicyNeeds needs = read_policy_needs(folder);
  const PolicyCheckpoint policy = open_policy(folder, needs.backbone);
  const PolicyUnits units =
      read_policy_units(folder, policy.config, arguments.size() > 1 ? arguments[1] : "");
  nlohmann::json out = policy.config;
  out["needs"] = needs;
  out["units"] = units;
  out["tensors"] = {{"vision", names_in_file(policy.vision)},
                    {"backbone", names_in_file(policy.backbone)},
                    {"expert", names_in_file(policy.expert)}};
  if (const auto* smolvla = std::get_if<SmolVlaConfig>(&policy.config.family)) out["family"] = *smolvla;
  if (arguments.size() > 2) {
    const std::vector<float> state = nlohmann::json::parse(arguments[2]);
    const std::vector<float> action = nlohmann::json::parse(arguments.at(3));
    TRIGA_CHECK(state.size() == units.state.size() && action.size() == units.action.size());
    std::vector<float> policy_state(state.size());
    std::vector<float> robot_action(action.size());
    units.to_policy(state, policy_state);
    units.to_robot(action, state, robot_action);
    out["policy_state"] = policy_state;
    out["robot_action"] = robot_action;
  }
  return out;
}

}  // namespace
}  // namespace triga

int main(int argc, char** argv) {
  triga::set_log_sink([](triga::LogLevel /*level*/, std::string_view line) { std::cerr << line << '\n'; });
  try {
    std::cout << triga::probe({argv + 1, argv + argc}) << '\n';
    return 0;
  } catch (const triga::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
