#include "cli/run_command.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/log.h"
#include "cli/chat.h"
#include "cli/infer_command.h"
#include "cli/input.h"
#include "cli/media_input.h"
#include "cli/output.h"
#include "cli/remote_chat.h"
#include "hub/http.h"
#include "platform/files.h"

namespace triga::cli {
namespace {

// A server that was named has to answer. The usual one is only tried, but if it wants a key, it may well
// hold the model, and a second copy would be a waste.
std::optional<ServerAddress> find_server(const RunCommand& command) {
  const std::string url = command.url.value_or(get_env("TRIGA_URL").value_or("http://127.0.0.1:8080"));
  ServerAddress server{normalized_server_url(url), command.api_key};
  try {
    check_serves(server, command.options.model, command.url ? 30'000 : 2'000);
    return server;
  } catch (const Error& error) {
    if (command.url || error.kind() == ErrorKind::kInvalidArgument) throw;
    log_info("running in this process, as {}", error.what());
    return std::nullopt;
  }
}

void say_what_ran(const RanOn& ran_on, const ServerAddress& server) {
  std::string devices;
  for (const auto& [device, share] : ran_on) devices += (devices.empty() ? "" : " and ") + device;
  if (!devices.empty()) log_info("ran on {} at {}", devices, hub::host_of(server.url));
}

}  // namespace

void run(const RunCommand& command, const CommonOptions& options) {
  check_sampling(command.sampling);
  const Input input{.text = command.prompt, .system = command.system, .media = command.media};
  const std::optional<ServerAddress> server = find_server(command);
  if (!server)
    return run(
        InferCommand{
            .options = command.options, .input = input, .sampling = command.sampling, .is_for_run = true},
        options);
  if (command.options != LLMOptions{.model = command.options.model} || !options.qairt_lib.empty())
    log_warning("the server has loaded the model in its own way, so the options for loading are ignored");

  // The server could not name a file that it refuses.
  const std::vector<Media> media = checked_copies(open_media(input.media));
  const AnswerSource source = answers_of(*server, command.options.model, command.sampling);
  if (wants_chat(input, options)) {
    log_info("talking to the server at {}", hub::host_of(server->url));
    return chat(source, command.system, media, command.sampling, options);
  }
  const Prompt prompt = message_prompt(input, read_message_text(input), media);
  if (!options.json)
    return say_what_ran(stream_answer(source, prompt, command.sampling, options).ran_on, *server);
  const RequestOutput output = source(prompt, {}, {});
  Json result = answer_json(output);
  result.update({{"ran_on", output.ran_on}, {"server", hub::host_of(server->url)}});
  print_json(result);
}

}  // namespace triga::cli
