#include "cli/inspect_commands.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/stopwatch.h"
#include "cli/input.h"
#include "cli/loading.h"
#include "cli/model_kind.h"
#include "cli/npy_file.h"
#include "cli/output.h"
#include "cli/policy_times.h"
#include "cli/progress_bar.h"
#include "diagnose/governor_check.h"
#include "diagnose/score.h"
#include "engine/prompt_encoder.h"
#include "platform/files.h"

namespace triga::cli {
namespace {

void print_speeds(std::string_view phase, size_t tokens, const std::vector<double>& speeds) {
  if (speeds.empty()) return;
  const auto [slowest, fastest] = std::ranges::minmax(speeds);
  print(fmt::format("{:<8}{:>6} tokens {:>9.1f} tokens/s  ({:.1f} to {:.1f})\n", phase, tokens,
                    median(speeds), slowest, fastest));
}

}  // namespace

void run(const TokenizeCommand& command, const CommonOptions& options) {
  const Prompt prompt = read_prompt(command.input);
  const auto model =
      hub::resolve_model(command.options.model, {make_progress_bar(options), /*needs_weights=*/false});
  refuse_policy(command.options.model, model);
  const PromptEncoder encoder(model, read_tokenizer(model), read_chat_template(command.input),
                              processors_from_files(model, command.options));
  const Tokenizer& tokenizer = encoder.tokenizer();
  const Stopwatch watch;
  const EncodedPrompt encoded = encoder.encode(form_of(prompt));
  const std::vector<TokenId>& ids = encoded.tokens.ids;
  if (options.verbose) print_note(fmt::format("{} tokens in {:.3f} s", ids.size(), watch.seconds()));
  for (const TokenId id : ids) {
    if (static_cast<size_t>(id) < tokenizer.size()) continue;
    fail(ErrorKind::kInvalidArgument, "the token id {} is outside the vocabulary of {} tokens", id,
         tokenizer.size());
  }

  if (options.json) {
    return print_json({{"ids", ids},
                       {"text", encoded.rendered_chat ? *encoded.rendered_chat
                                                      : tokenizer.decode(ids, /*keep_special=*/true)}});
  }
  std::string table;
  StreamDecoder decoder(tokenizer, /*keep_special=*/true, StreamDecoder::Start::kContinuation);
  for (const TokenId id : ids) {
    std::string piece;
    decoder.push(id, piece);
    table += fmt::format("{}\t{}\n", id, dump_json(piece));
  }
  print(table);
}

void run(const ScoreCommand& command, const CommonOptions& options) {
  const auto prompt = command.input.ids_file ? std::nullopt : std::optional(read_prompt(command.input));
  TokenPrompt tokens = prompt ? std::vector<TokenId>() : read_ids(*command.input.ids_file);
  const std::string chat_template = read_chat_template(command.input);
  const Loaded loaded = load(command.options, options, /*needs_tokenizer=*/prompt.has_value());
  const Model& model = *loaded.args.model;
  model.check_takes_text();
  if (prompt) {
    const PromptEncoder encoder(
        model.path(), loaded.args.tokenizer, chat_template,
        [&](const MediaFile& file) -> const Processor& { return model.processor_for(file); });
    tokens = encoder.encode(form_of(*prompt), loaded.args.options.max_model_len).tokens;
  }
  const std::vector<TokenId>& ids = tokens.ids;

  TokenEngine engine(loaded.args);
  std::optional<NpyFile> file;
  if (command.logits_file)
    file.emplace(expand_user(*command.logits_file), ids.size(), engine.runner().vocab_size());
  const Stopwatch watch;
  const std::optional<double> perplexity = score(engine, tokens, [&](std::span<const float> logits) {
    if (file) file->append(logits);
  });
  if (options.verbose)
    print_note(
        fmt::format("load {}; {} tokens in {:.3f} s", describe_load(loaded), ids.size(), watch.seconds()));

  if (options.json) {
    Json result = {{"tokens", ids.size()}, {"perplexity", perplexity ? Json(*perplexity) : Json()}};
    add_run(result, loaded.args);
    return print_json(result);
  }
  print(perplexity ? fmt::format("perplexity {:.4f} over {} tokens\n", *perplexity, ids.size())
                   : "one token has no perplexity\n");
  log_info("ran on {}", describe_run(loaded.args));
}

void run(const BenchCommand& command, const CommonOptions& options) {
  BenchPlan plan = command.plan;
  check_governors(command.strict);
  const LocatedModel located = locate_model(command.options, command.policy, options);
  if (located.policy) return bench_policy(*located.policy, command, options);

  const Loaded loaded = load(sized_for(plan, located.in(command.options)), options, /*needs_tokenizer=*/false,
                             /*fuse=*/true, [&](EngineArgs& args) { fit_to_speech_model(plan, args); });
  const BenchSpeeds speeds = run_bench(loaded.args, plan);
  if (options.json) {
    Json result = {{"prefill_speed", median(speeds.prefill)},
                   {"decoding_speed", median(speeds.decode)},
                   {"prefill_speeds", speeds.prefill},
                   {"decoding_speeds", speeds.decode},
                   {"load_time", loaded.seconds}};
    add_run(result, loaded.args);
    return print_json(result);
  }
  print(fmt::format("{}\n{} at once, at depth {}; loaded in {}\n", describe_run(loaded.args), plan.sequences,
                    plan.depth, describe_load(loaded)));
  print_speeds("prefill", plan.prompt_tokens, speeds.prefill);
  print_speeds("decode", plan.decode_tokens, speeds.decode);
}

}  // namespace triga::cli
