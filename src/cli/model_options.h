// The groups of options that several commands share. Only arguments.cpp includes this: CLI11 is slow to
// compile.
#pragma once

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "cli/arguments.h"
#include "engine/options.h"
#include "platform/files.h"

namespace triga::cli {

// CLI11's own conversions read "010" as octal, and "-1" as a huge count.
template <class Number>
Number parse_number(const std::string& text, const std::string& option) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && end == text.data() + text.size()) return value;
  const char* kind = std::is_floating_point_v<Number> ? "a number"
                     : std::is_signed_v<Number>       ? "a whole number"
                                                      : "a whole number, 0 or more";
  throw UsageError(fmt::format("{} is {}, and must be {}", option, quote(text), kind));
}

template <class Number, class Target>
CLI::Option* declare_number(CLI::App& command, const std::string& names, Target& target,
                            const std::string& help) {
  const auto store = [&target, names](const std::string& text) {
    target = parse_number<Number>(text, names);
  };
  return command.add_option_function<std::string>(names, store, help)
      ->type_name(std::is_integral_v<Number> ? "N" : "X");
}

inline CLI::Option* declare_count(CLI::App& command, const std::string& names, size_t& target, size_t least,
                                  const std::string& help) {
  const auto store = [&target, names, least](const std::string& text) {
    target = parse_number<size_t>(text, names);
    if (target < least)
      throw UsageError(fmt::format("{} is {}, and must be at least {}", names, target, least));
  };
  return command.add_option_function<std::string>(names, store, help)
      ->type_name("N")
      ->default_str(target != 0 ? std::to_string(target) : "");
}

inline CLI::Option* declare_text(CLI::App& command, const std::string& names,
                                 std::optional<std::string>& target, const std::string& help) {
  return command.add_option_function<std::string>(
      names, [&target](const std::string& text) { target = text; }, help);
}

// Each value is taken as it comes: CLI11 would split a vector option's "[a,b]".
inline CLI::Option* declare_repeatable(CLI::App& command, const std::string& names,
                                       std::vector<std::string>& target, const std::string& help) {
  const auto store = [&target](const std::string& text) { target.push_back(text); };
  return command.add_option_function<std::string>(names, store, help + "; repeatable")->trigger_on_parse();
}

inline CLI::Option* declare_chat_template(CLI::App& command, std::optional<std::string>& file) {
  return declare_text(command, "--chat-template", file, "Jinja that replaces the model's template")
      ->type_name("FILE");
}

inline CLI::Option* declare_model(CLI::App& command, LLMOptions& options) {
  return command
      .add_option("MODEL", options.model, "A folder, a .gguf file, a name in the store, or a hub name")
      ->required();
}

inline CLI::Option* declare_stage_devices(CLI::App& command, std::map<std::string, std::string>& devices) {
  const auto store = [&devices](const std::string& text) {
    const size_t equals = text.find('=');
    if (equals == 0 || equals == std::string::npos || equals + 1 == text.size()) {
      throw UsageError(
          fmt::format("--stage-device is {}, and must be STAGE=DEVICE, such as vision=gpu", quote(text)));
    }
    const std::string stage = text.substr(0, equals);
    if (!devices.emplace(stage, text.substr(equals + 1)).second)
      throw UsageError(fmt::format("--stage-device names the stage {} twice", quote(stage)));
  };
  return command
      .add_option_function<std::string>(
          "--stage-device", store, "In place of -d for text, vision, audio, prefix or expert; repeatable")
      ->type_name("STAGE=DEVICE")
      ->trigger_on_parse();
}

// It is no part of LLMOptions, so the parser asks for its value.
constexpr const char* kQairtLibOption = "--qairt-lib";

// The options for loading that a robot policy takes too.
inline void declare_placing(CLI::App& command, LLMOptions& options) {
  ParallelConfig& device = options.parallel_config;
  for (CLI::Option* option : {
           command.add_option("-d,--device,--compute", device.device,
                              "auto, cpu, gpu, npu, hybrid, reference, or ids from \"triga devices\""),
           declare_stage_devices(command, device.stage_devices),
           declare_number<int>(command, "--ngl", device.offload_layers,
                               "Layers to offload; -1 (the default) is all"),
           command
               .add_option("--op-filter", device.op_filter,
                           "Nodes whose op or name matches in full stay on the CPU")
               ->type_name("REGEX"),
           declare_count(command, "--min-offload-rows", device.min_offload_rows, 0,
                         "Steps with fewer tokens stay on the CPU; by default as measured"),
           command.add_option("--power-mode", device.power_mode,
                              "For an NPU: from low_power_saver to burst (the default)"),
           command
               .add_option(kQairtLibOption,
                           "Qualcomm's runtime for bundles; by default TRIGA_QAIRT_LIB, or the installed one")
               ->type_name("FOLDER"),
           command.add_flag_callback(
               "--no-device-check", [&device] { device.check_devices = false; },
               "Do not check an accelerator that is new to the model"),
           declare_count(command, "-t,--threads", device.threads, 0, "By default the fast physical cores"),
           command.add_option("--weight-dtype", options.weight_dtype,
                              "auto (as stored), f32, f16, bf16, q8_0 or q4_0"),
           command.add_option("--kv-dtype", options.kv_dtype, "f16 (the default), f32 or q8_0"),
           command.add_flag("--batch-invariant", options.parallel_config.batch_invariant,
                            "Bit-identical logits whatever the batch; slower on a GPU"),
       }) {
    option->group("Loading");
  }
}

// An option in this group is refused for a robot policy.
constexpr const char* kLanguageLoadingGroup = "Loading a language model";

inline void declare_loading(CLI::App& command, LLMOptions& options) {
  declare_placing(command, options);
  for (CLI::Option* option : {
           command.add_option("--weight-file", options.weight_file,
                              "In a folder, the safetensors file or its index"),
           command
               .add_option("--mmproj", options.mmproj,
                           "A GGUF model's encoder, by default the one beside it; none loads text alone")
               ->type_name("FILE|none"),
           declare_count(command, "--max-model-len", options.max_model_len, 0,
                         "Tokens of prompt and answer; by default the model's"),
           declare_count(command, "--max-num-seqs", options.max_num_seqs, 0, "Requests at once"),
           declare_count(command, "--max-batch-tokens", options.scheduler_config.max_num_batched_tokens, 0,
                         "Tokens in a step; by default up to 512, or more on a GPU"),
           declare_count(command, "--block-size", options.block_size_tokens, 0,
                         "Tokens in a KV block; by default 32"),
           declare_count(command, "--kv-blocks", options.kv_num_blocks, 0, "KV blocks; by default as needed"),
           declare_number<size_t>(command, "--prefix-cache-blocks", options.prefix_cache_blocks,
                                  "Idle KV blocks kept for later prompts; by default 2 GiB, and 0 is none"),
       }) {
    option->group(kLanguageLoadingGroup);
  }
}

inline void declare_media(CLI::App& command, std::vector<MediaPath>& media, const std::string& group) {
  const auto declare = [&](const std::string& name, MediaKind kind, const std::string& help) {
    const auto store = [&media, name, kind](const std::string& path) {
      if (path.empty()) throw UsageError(name + " is empty, and must name a file");
      media.push_back({kind, path});
    };
    command.add_option_function<std::string>(name, store, help + ", put before the text; repeatable")
        ->type_name("FILE")
        ->trigger_on_parse()
        ->group(group);
  };
  declare("--image", MediaKind::kImage, "JPEG, PNG or WebP");
  declare("--audio", MediaKind::kAudio, "WAV, FLAC, Ogg or MP3");
}

inline void declare_speech(CLI::App& command, TranscriptionOptions& speech) {
  for (CLI::Option* option : {
           command
               .add_option("--language", speech.language, "What is spoken, such as en; by default detected")
               ->type_name("CODE"),
           command.add_flag("--translate", speech.translate, "Write it in English"),
           command.add_flag("--timestamps", speech.timestamps, "Cut it into segments, and give their times"),
       }) {
    option->group("Speech models (which transcribe --audio, with any -p as the text before it)");
  }
}

inline void declare_input(CLI::App& command, Input& input) {
  const std::string group = "Input";
  const bool takes_chat = !input.raw;
  declare_text(command, "-p,--prompt", input.text, takes_chat ? "A user's message" : "Plain text")
      ->group(group);
  declare_text(command, "-i,--input", input.text_file, "The same, from a file; - is standard input")
      ->type_name("FILE")
      ->group(group);
  declare_text(command, "--messages", input.messages_file, "An OpenAI chat request, as JSON")
      ->type_name("FILE")
      ->group(group);
  declare_text(command, "--ids", input.ids_file, "A JSON array of token ids")
      ->type_name("FILE")
      ->group(group);
  declare_chat_template(command, input.chat_template_file)->group(group);
  if (takes_chat) declare_text(command, "--system", input.system, "A system message")->group(group);
  if (takes_chat) declare_media(command, input.media, group);
  command
      .add_flag_callback(
          "--raw", [&input] { input.raw = true; }, "Take -p or -i as plain text, with no chat template")
      ->group(takes_chat ? group : "");
  command.add_flag("--no-bos", input.no_bos, "For plain text, leave out what the tokenizer adds")
      ->group(group);
}

// An option that would do nothing is refused, so that no one believes it did.
inline void check_input(const Input& input) {
  const bool is_text = !input.messages_file && !input.ids_file;
  const bool is_chat = input.messages_file || (is_text && !input.raw);
  if (input.text.has_value() + input.text_file.has_value() + input.messages_file.has_value() +
          input.ids_file.has_value() >
      1) {
    throw UsageError("give only one of -p, -i, --messages and --ids");
  }
  if (input.system && !(is_text && is_chat))
    throw UsageError("--system does not go with --raw, --messages or --ids");
  if (!input.media.empty() && !(is_text && is_chat)) {
    throw UsageError(
        input.messages_file
            ? "--image and --audio do not go with --messages. Give image_url or input_audio parts."
            : "--image and --audio do not go with --raw or --ids");
  }
  if (std::ranges::count(input.media, "-", &MediaPath::path) + (input.text_file == "-") > 1)
    throw UsageError("only one of -i, --image and --audio can read standard input");
  if (input.chat_template_file && !is_chat)
    throw UsageError("--chat-template does not go with plain text or --ids");
  if (input.no_bos && is_chat)
    throw UsageError("--no-bos is for plain text: in a chat, the template writes BOS");
}

inline CLI::Option* declare_api_key(CLI::App& command, std::optional<std::string>& key,
                                    const std::string& help) {
  return declare_text(command, "--api-key", key, help + "; by default TRIGA_API_KEY")->type_name("KEY");
}

// An empty key is most likely a shell variable that was not set, and must not open a server to all.
inline void settle_api_key(std::optional<std::string>& key) {
  if (!key) key = get_env("TRIGA_API_KEY");
  if (key && (key->empty() || !std::ranges::all_of(*key, [](char c) { return c > ' ' && c <= '~'; }))) {
    throw UsageError("the API key must be one or more printable ASCII characters, with no spaces");
  }
}

inline void declare_workload(CLI::App& command, BenchPlan& plan, bool& strict) {
  declare_count(command, "-p", plan.prompt_tokens, 0, "Tokens to prefill; 0 skips it");
  declare_count(command, "-n", plan.decode_tokens, 0, "Tokens to decode; 0 skips it");
  declare_count(command, "--depth", plan.depth, 0, "Tokens already in each sequence");
  declare_count(command, "--parallel", plan.sequences, 1, "Sequences at once");
  command.add_flag("--strict", strict,
                   "Refuse to run unless the CPU and memory governors are \"performance\"");
}

inline void check_workload(const BenchPlan& plan) {
  if (plan.prompt_tokens == 0 && plan.decode_tokens == 0) {
    throw UsageError("-p and -n are both 0, which leaves nothing to measure");
  }
  if (plan.sequences > kMaxNumSeqs) {
    throw UsageError(fmt::format("--parallel may be at most {}", kMaxNumSeqs));
  }
  const size_t tokens = std::max(plan.prompt_tokens, plan.decode_tokens);
  if (tokens > kMaxModelLen || plan.depth > kMaxModelLen - tokens) {
    throw UsageError(fmt::format("--depth with -p or -n may be at most {} tokens", kMaxModelLen));
  }
}

inline void declare_sampling(CLI::App& command, SamplingParams& params) {
  for (CLI::Option* option : {
           declare_count(command, "--max-tokens", params.max_tokens, 0,
                         "By default, until the context is full"),
           declare_number<float>(command, "--temperature", params.temperature, "0 is greedy"),
           declare_number<int>(command, "--top-k", params.top_k, "Keep this many tokens; 0 keeps all"),
           declare_number<float>(command, "--top-p", params.top_p, "Keep this much of the probability"),
           declare_number<float>(command, "--min-p", params.min_p,
                                 "Drop tokens below this share of the likeliest"),
           declare_number<float>(command, "--repetition-penalty", params.repetition_penalty, "1 is none"),
           declare_number<float>(command, "--presence-penalty", params.presence_penalty, "0 is none"),
           declare_number<float>(command, "--frequency-penalty", params.frequency_penalty, "0 is none"),
           declare_number<uint64_t>(command, "--seed", params.seed, "By default random"),
           declare_repeatable(command, "--stop", params.stop, "End before this text"),
       }) {
    option->group("Sampling (by default as the model recommends)");
  }
}

}  // namespace triga::cli
