// From CLI11's definition to a Syntax. As with model_options.h, only arguments.cpp includes this.
#pragma once

#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "base/media_kind.h"
#include "base/policy_stage.h"
#include "cli/syntax.h"
#include "devices/power_mode.h"
#include "placement/device_choice.h"

namespace triga::cli {

inline std::vector<std::string> known_values(const CLI::Option& option) {
  const std::string name = option.get_name();
  if (name == "--device") return {kDeviceAliases.begin(), kDeviceAliases.end()};
  if (name == "--weight-dtype") return {"auto", "f32", "f16", "bf16", "q8_0", "q4_0"};
  if (name == "--kv-dtype") return {"f16", "f32", "q8_0"};
  if (name == "--log") return {"debug", "info", "warning", "error", "off"};
  if (name == "--stage-device") {
    std::vector<std::string> pairs;
    for (const std::string_view stage :
         {kTextStage, stage_name(MediaKind::kImage), stage_name(MediaKind::kAudio),
          stage_name(PolicyStage::kPrefix), stage_name(PolicyStage::kExpert)}) {
      for (const std::string_view device : kDeviceAliases)
        pairs.push_back(std::string(stage).append("=").append(device));
    }
    return pairs;
  }
  if (name == "--power-mode") {
    std::vector<std::string> modes;
    for (int mode = 0; mode <= static_cast<int>(PowerMode::kBurst); ++mode) {
      modes.emplace_back(triga::name(static_cast<PowerMode>(mode)));
    }
    return modes;
  }
  const std::string type = option.get_type_name();  // CLI::IsMember makes it "HUB:{hf,localfs}"
  const size_t brace = type.find('{');
  if (brace == std::string::npos) return {};
  return CLI::detail::split(type.substr(brace + 1, type.find('}') - brace - 1), ',');
}

inline Syntax::Option describe_option(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const bool is_model = option.get_name() == "MODEL" || type == "MODEL";
  Syntax::Option described{
      .help = option.get_description(),
      .takes_value = option.get_items_expected_max() > 0,
      .takes_path = is_model || type.starts_with("FILE") || type == "FOLDER" || type == "PATH",
      .takes_model = is_model || option.get_name() == "NAME",
      .values = known_values(option)};
  for (const std::string& name : option.get_snames()) described.names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) described.names.push_back("--" + name);
  return described;
}

inline Syntax describe_syntax(const CLI::App& app) {
  Syntax syntax{app.get_name(), app.get_description()};
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group().empty()) continue;  // hidden from --help too
    if (option->get_positional()) {
      syntax.operand = describe_option(*option);
    } else {
      syntax.options.push_back(describe_option(*option));
    }
  }
  for (const CLI::App* command : app.get_subcommands({})) {
    syntax.commands.push_back(describe_syntax(*command));
  }
  return syntax;
}

}  // namespace triga::cli
