#include "cli/arguments.h"

#include <array>
#include <optional>
#include <utility>

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "base/spelling.h"
#include "cli/describe_syntax.h"
#include "cli/model_options.h"
#include "cli/policy_options.h"
#include "cli/serve_options.h"
#include "platform/files.h"

namespace triga::cli {
namespace {

constexpr std::string_view kLogLevelNames = "debug, info, warning, error or off";

// `origin` names the option or the variable.
LogLevel parse_log_level(std::string_view text, std::string_view origin) {
  constexpr std::array<std::pair<std::string_view, LogLevel>, 6> kLevels = {{
      {"debug", LogLevel::kDebug},
      {"info", LogLevel::kInfo},
      {"warning", LogLevel::kWarning},
      {"warn", LogLevel::kWarning},
      {"error", LogLevel::kError},
      {"off", LogLevel::kOff},
  }};
  for (const auto& [name, level] : kLevels) {
    if (to_lower(text) == name) return level;
  }
  throw UsageError(fmt::format("{} is {}, not {}", origin, quote(text), kLogLevelNames));
}

// Each add_ function declares a command, whose callback checks it and stores it in the result.
class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", "triga " TRIGA_VERSION, "Print the version");
    app_.require_subcommand(0, 1);
    add_common_options(app_);
    add_infer();
    add_run();
    add_serve();
    add_tokenize();
    add_score();
    add_act();
    add_bench();
    add_profile();
    add_verify();
    add_devices();
    add_pull();
    add_list();
    add_remove();
    add_update();
    add_completion();
  }

  Arguments parse(int argc, const char* const* argv) {
    if (argc > 1 && std::string_view(argv[1]) == "__complete") {
      return {.command = CompleteCommand{describe_syntax(app_), {argv + 2, argv + argc}}};
    }
    try {
      app_.parse(argc, argv);
    } catch (const CLI::CallForHelp&) {
      return {.command = PrintText{app_.help()}};
    } catch (const CLI::CallForVersion& version) {
      return {.command = PrintText{fmt::format("{}\n", version.what())}};
    } catch (const CLI::ParseError& error) {
      if (app_.get_subcommands().empty() && !app_.remaining().empty()) {
        throw UsageError(
            fmt::format("{} is not a command. {}", quote(app_.remaining().front()), help_hint()));
      }
      if (const auto extra = app_.remaining(true);
          !extra.empty() && error.get_exit_code() == static_cast<int>(CLI::ExitCodes::ExtrasError)) {
        const bool is_prompt =
            (app_.got_subcommand("infer") || app_.got_subcommand("run")) && !extra.front().starts_with('-');
        throw UsageError(fmt::format("{} was not expected.{} {}", quote(extra.front()),
                                     is_prompt ? " A prompt goes after -p, in quotes." : "", help_hint()));
      }
      throw UsageError(fmt::format("{}. {}", error.what(), help_hint()));
    }
    if (app_.get_subcommands().empty()) throw UsageError("no command was given\n\n" + app_.help());
    const CLI::Option* qairt_lib = app_.get_subcommands().front()->get_option_no_throw(kQairtLibOption);
    if (qairt_lib != nullptr && !qairt_lib->empty()) result_.common.qairt_lib = qairt_lib->results().back();
    if (log_level_) {
      result_.common.log_level = parse_log_level(*log_level_, "--log");
    } else if (const auto level = get_env("TRIGA_LOG")) {
      result_.common.log_level = parse_log_level(*level, "TRIGA_LOG");
    }
    return std::move(result_);
  }

 private:
  std::string help_hint() const {
    const auto given = app_.get_subcommands();
    return fmt::format("See \"triga {}--help\".", given.empty() ? "" : given.front()->get_name() + ' ');
  }

  void add_common_options(CLI::App& app) {
    const std::string group = "Options of every command";
    CommonOptions& common = result_.common;
    app.add_flag("--json", common.json, "Print the result as one JSON object")->group(group);
    app.add_flag("--verbose", common.verbose, "Print details and metrics")->group(group);
    app.add_option_function<std::string>(
           "--log", [this](const std::string& level) { log_level_ = level; },
           fmt::format("{}; the default is TRIGA_LOG, or info", kLogLevelNames))
        ->type_name("LEVEL")
        ->group(group);
    app.add_flag("--skip-update", common.skip_update, "Do not look for a newer release")->group(group);
  }

  CLI::App& add_command(const std::string& name, const std::string& description) {
    CLI::App& command = *app_.add_subcommand(name, description);
    add_common_options(command);
    return command;
  }

  void add_infer() {
    CLI::App& command =
        add_command("infer", "Answer a prompt, or transcribe speech; with no input, on a terminal, chat");
    declare_model(command, infer_.options);
    declare_input(command, infer_.input);
    declare_text(command, "--json-schema", infer_.json_schema_file, "Answer in JSON that fits this schema")
        ->type_name("FILE");
    declare_speech(command, infer_.speech);
    declare_sampling(command, infer_.sampling);
    declare_loading(command, infer_.options);
    command.callback([this] {
      check_input(infer_.input);
      if (infer_.has_speech_options() && infer_.input.media.empty())
        throw UsageError("--language, --translate and --timestamps need a recording: --audio FILE");
      result_.command = infer_;
    });
  }

  void add_run() {
    CLI::App& command =
        add_command("run", "Chat through a running server, or in this process if there is none");
    declare_model(command, run_.options);
    declare_text(command, "--url", run_.url, "The server; by default http://127.0.0.1:8080")
        ->type_name("URL");
    declare_api_key(command, run_.api_key, "The server's key");
    declare_text(command, "--system", run_.system, "A system message");
    declare_text(command, "-p,--prompt", run_.prompt, "Answer this message, and end");
    declare_media(command, run_.media, "Options");
    declare_sampling(command, run_.sampling);
    declare_loading(command, run_.options);
    command.callback([this] {
      check_input({.media = run_.media});
      settle_api_key(run_.api_key);
      result_.command = run_;
    });
  }

  void add_serve() {
    CLI::App& command = add_command("serve", "Serve OpenAI's API and a chat page, or a robot policy");
    declare_model(command, serve_.server.loading)->required(false);
    command.footer(
        "The models in the store are served too, and load when a request names them.\n"
        "A robot policy is served alone, in openpi's WebSocket protocol.");
    declare_chat_template(command, serve_.chat_template_file);
    declare_serving(command, serve_.server);
    declare_loading(command, serve_.server.loading);
    declare_policy(command, serve_.policy);
    command.callback([this, &command] {
      note_kinds(command, serve_.policy, {"--chat-template", "--memory-budget"});
      if (command.count("MODEL") != 0 && serve_.server.loading.model.empty())
        throw UsageError("MODEL is empty");
      const LLMOptions& loading = serve_.server.loading;
      if (loading.model.empty() && !loading.mmproj.empty() && loading.mmproj != "none")
        throw UsageError("--mmproj FILE needs the MODEL that it belongs to");
      if (const auto& given = serve_.policy.given_for_policies; loading.model.empty() && !given.empty())
        throw UsageError(given.front() + " needs the MODEL of a robot policy");
      if (serve_.server.http.host.empty()) throw UsageError("--host is empty");
      settle_api_key(serve_.server.access.api_key);
      result_.command = serve_;
    });
  }

  void add_tokenize() {
    CLI::App& command = add_command("tokenize", "Show the token ids of a text or a chat");
    declare_model(command, tokenize_.options);
    declare_input(command, tokenize_.input);
    command.callback([this] {
      check_input(tokenize_.input);
      result_.command = tokenize_;
    });
  }

  void add_score() {
    CLI::App& command = add_command("score", "Measure the perplexity of a text");
    declare_model(command, score_.options);
    declare_text(command, "--logits", score_.logits_file, "Write every token's logits, as f32")
        ->type_name("FILE.npy");
    declare_input(command, score_.input);
    declare_loading(command, score_.options);
    command.callback([this] {
      check_input(score_.input);
      result_.command = score_;
    });
  }

  void add_act() {
    CLI::App& command = add_command("act", "Predict a robot's next actions from an observation");
    declare_model(command, act_.options)
        ->description("A folder that LeRobot saved, a name in the store, or a hub name");
    declare_observation(command, act_.observation.file, "- is standard input")->required();
    declare_noise(command, act_.observation);
    declare_policy(command, act_.policy);
    declare_placing(command, act_.options);
    command.callback([this] {
      check_noise_options(act_.observation);
      result_.command = act_;
    });
  }

  void add_bench() {
    CLI::App& command =
        add_command("bench", "Measure the speed of prefill and decode, or of a policy's stages");
    declare_model(command, bench_.options);
    declare_workload(command, bench_.plan, bench_.strict);
    declare_count(command, "-r", bench_.plan.repetitions, 1, "Repetitions");
    declare_loading(command, bench_.options);
    declare_observation(command, bench_.observation_file, "by default a made-up one");
    declare_stream(command, bench_.stream);
    declare_policy(command, bench_.policy);
    command.callback([this, &command] {
      note_kinds(command, bench_.policy, {"-p", "-n", "--depth", "--parallel"});
      check_stream(bench_.stream);
      check_workload(bench_.plan);
      result_.command = bench_;
    });
  }

  void add_profile() {
    CLI::App& command = add_command("profile", "Show where the time goes, beside this machine's limits");
    declare_model(command, profile_.options);
    declare_workload(command, profile_.plan, profile_.strict);
    command.add_flag("--no-fusion", profile_.no_fusion, "Run and time each node apart");
    declare_text(command, "--trace", profile_.trace_file, "Write a Chrome trace")->type_name("FILE");
    declare_loading(command, profile_.options);
    declare_count(command, "-r", profile_.plan.repetitions, 1, "Predictions for the latency")
        ->group(kPolicyGroup);
    declare_observation(command, profile_.observation_file, "by default a made-up one");
    declare_policy(command, profile_.policy);
    command.callback([this, &command] {
      note_kinds(command, profile_.policy, {"-p", "-n", "--depth", "--parallel"});
      check_workload(profile_.plan);
      result_.command = profile_;
    });
  }

  void add_verify() {
    CLI::App& command = add_command("verify", "Check that a device computes a model rightly");
    declare_model(command, verify_.options);
    command.add_flag("--short", verify_.is_short, "Try a few nodes of each kind, as a first run does");
    command
        .add_option("--case-dir", verify_.case_folder,
                    "Where cases for the vendor go; by default with the profiles")
        ->type_name("FOLDER");
    declare_loading(command, verify_.options);
    declare_observation(command, verify_.observation.file, "by default a made-up one");
    declare_noise(command, verify_.observation);
    declare_policy(command, verify_.policy);
    command.footer("Later runs keep faulty nodes on the CPU. The exit status is 3 if there are any.");
    command.callback([this, &command] {
      check_noise_options(verify_.observation);
      note_kinds(command, verify_.policy);
      result_.command = verify_;
    });
  }

  void add_devices() {
    add_command("devices", "Show the devices that can run a model").callback([this] {
      result_.command = DevicesCommand{};
    });
  }

  void add_pull() {
    CLI::App& command = add_command("pull", "Fetch a model into the store, or bring it up to date");
    command.add_option("NAME", pull_.name, "owner/name, or owner/name:TAG for one GGUF")->required();
    const CLI::Option* model_hub = command.add_option("--model-hub", "Where the model is; the default is hf")
                                       ->type_name("HUB")
                                       ->check(CLI::IsMember({"hf", "localfs"}));
    const CLI::Option* local_path =
        command.add_option("--local-path", pull_.local_path, "For localfs, the folder or GGUF file to copy")
            ->type_name("PATH");
    command.callback([this, model_hub, local_path] {
      const bool is_local =
          model_hub->empty() ? !local_path->empty() : model_hub->results().back() == "localfs";
      if (is_local && pull_.local_path.empty()) {
        throw UsageError("--model-hub localfs needs a folder or a GGUF file in --local-path");
      }
      if (!is_local && !local_path->empty()) throw UsageError("--local-path needs --model-hub localfs");
      result_.command = pull_;
    });
  }

  void add_list() {
    add_command("list", "Show the models in the store").callback([this] { result_.command = ListCommand{}; });
  }

  void add_remove() {
    CLI::App& command = add_command("remove", "Delete a model from the store");
    command.add_option("NAME", remove_.name, "As \"triga list\" shows it")->required();
    command.callback([this] { result_.command = remove_; });
  }

  void add_update() {
    CLI::App& command = add_command("update", "Look for a newer release, and say how to upgrade");
    command.add_flag("--refresh-only", update_.refresh_only)->group("");
    command.callback([this] { result_.command = update_; });
  }

  void add_completion() {
    CLI::App& command = add_command("completion", "Print the script by which a shell completes this command");
    command.add_option("SHELL", completion_.shell)->required()->check(CLI::IsMember({"bash", "zsh", "fish"}));
    command.callback([this] { result_.command = completion_; });
  }

  CLI::App app_{"Runs language models and robot policies on the device in front of you.", "triga"};
  Arguments result_;
  std::optional<std::string> log_level_;
  InferCommand infer_;
  RunCommand run_;
  ServeCommand serve_;
  TokenizeCommand tokenize_;
  ScoreCommand score_;
  ActCommand act_;
  BenchCommand bench_;
  ProfileCommand profile_;
  VerifyCommand verify_;
  PullCommand pull_;
  RemoveCommand remove_;
  UpdateCommand update_;
  CompletionCommand completion_;
};

}  // namespace

Arguments parse_arguments(int argc, const char* const* argv) { return Parser().parse(argc, argv); }

}  // namespace triga::cli
