// The command line, parsed into plain structs: one for each command.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "base/media_kind.h"
#include "cli/syntax.h"
#include "diagnose/bench.h"
#include "diagnose/policy_bench.h"
#include "server/server_options.h"
#include "triga/error.h"
#include "triga/log.h"
#include "triga/media.h"
#include "triga/options.h"
#include "triga/sampling_params.h"

namespace triga::cli {

// What every command takes.
struct CommonOptions {
  bool json = false;
  bool verbose = false;
  bool skip_update = false;
  LogLevel log_level = LogLevel::kInfo;
  std::string qairt_lib;  // of the whole process, though only the commands that load a model take it
};

// --help or --version.
struct PrintText {
  std::string text;
};

struct PullCommand {
  std::string name;
  std::string local_path;  // empty for the Hugging Face hub
};

struct ListCommand {};

struct RemoveCommand {
  std::string name;
};

struct MediaPath {
  MediaKind kind = MediaKind::kImage;
  std::string path;
};

// At most one of the first four is set. A file named "-" is standard input.
struct Input {
  std::optional<std::string> text;
  std::optional<std::string> text_file;
  std::optional<std::string> messages_file;
  std::optional<std::string> ids_file;
  std::optional<std::string> chat_template_file;
  std::optional<std::string> system;
  std::vector<MediaPath> media;  // in the user's message, before its text
  bool raw = false;              // text is plain, not a user's message
  bool no_bos = false;

  bool given() const { return text || text_file || messages_file || ids_file; }
};

// For a command whose MODEL may be a robot policy. cli/model_kind.h takes it from here.
struct PolicyArguments {
  // As in PolicyOptions.
  std::string statistics;
  std::string backbone;
  std::vector<std::string> cameras;

  // The names of the options that were given, and that the other kind of model must refuse.
  std::vector<std::string> given_for_policies;
  std::vector<std::string> given_for_language_models;
};

// A file named "-" is standard input. At most one of the last two is set.
struct ObservationArguments {
  std::optional<std::string> file;
  std::optional<std::string> noise_file;
  std::optional<uint64_t> seed;
};

struct InferCommand {
  LLMOptions options;
  Input input;
  SamplingParams sampling;
  std::optional<std::string> json_schema_file;
  TranscriptionOptions speech;  // its prompt comes from `input`
  bool is_for_run = false;      // in place of a server's chat route

  bool has_speech_options() const {
    return !speech.language.empty() || speech.translate || speech.timestamps;
  }
};

struct RunCommand {
  LLMOptions options;
  SamplingParams sampling;
  std::optional<std::string> url;
  std::optional<std::string> api_key;
  std::optional<std::string> system;
  std::optional<std::string> prompt;
  std::vector<MediaPath> media;
};

struct ServeCommand {
  server::ServerOptions server;
  PolicyArguments policy;
  std::optional<std::string> chat_template_file;
};

struct TokenizeCommand {
  LLMOptions options;
  Input input{.raw = true};
};

struct ScoreCommand {
  LLMOptions options;
  Input input{.raw = true};
  std::optional<std::string> logits_file;
};

struct ActCommand {
  LLMOptions options;
  PolicyArguments policy;
  ObservationArguments observation;
};

struct BenchCommand {
  LLMOptions options;
  BenchPlan plan;
  PolicyArguments policy;
  std::optional<std::string> observation_file;
  StreamPlan stream;
  bool strict = false;
};

struct ProfileCommand {
  LLMOptions options;
  BenchPlan plan;
  PolicyArguments policy;
  std::optional<std::string> observation_file;
  bool strict = false;
  bool no_fusion = false;
  std::optional<std::string> trace_file;
};

struct VerifyCommand {
  LLMOptions options;
  PolicyArguments policy;
  ObservationArguments observation;
  bool is_short = false;
  std::string case_folder;  // empty for the default
};

struct DevicesCommand {};

struct UpdateCommand {
  bool refresh_only = false;  // as the check in the background runs it
};

struct CompletionCommand {
  std::string shell;
};

// "triga __complete WORDS", which the scripts of CompletionCommand run.
struct CompleteCommand {
  Syntax syntax;
  std::vector<std::string> words;  // after the program's name, and up to the cursor
};

using Command =
    std::variant<PrintText, InferCommand, RunCommand, ServeCommand, TokenizeCommand, ScoreCommand, ActCommand,
                 BenchCommand, ProfileCommand, VerifyCommand, DevicesCommand, PullCommand, ListCommand,
                 RemoveCommand, UpdateCommand, CompletionCommand, CompleteCommand>;

struct Arguments {
  CommonOptions common;
  Command command;
};

// Ends the program with status 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// What `check` throws is wrong usage.
template <class Check>
auto as_usage(const Check& check) {
  try {
    return check();
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

Arguments parse_arguments(int argc, const char* const* argv);

}  // namespace triga::cli
