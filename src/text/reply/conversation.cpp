#include "text/reply/conversation.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/spelling.h"
#include "text/chat/request.h"
#include "text/reply/call_writer.h"

namespace triga::reply {
namespace {

using Messages = Json::array_t;

constexpr std::string_view kToolsIntroduction =
    "# Tools\n\nYou can call functions to help with the user's request. Each line between the tools tags "
    "describes one.\n<tools>\n";
constexpr std::string_view kToolsInstruction =
    "</tools>\n\nTo call a function, write its name and arguments as a JSON object between tool_call tags:\n"
    "<tool_call>\n{\"name\": <function-name>, \"arguments\": <arguments-object>}\n</tool_call>\n"
    "Its result will come between tool_response tags.";

constexpr std::string_view kSystemForTools = "You are a helpful assistant, and can call these tools.";

bool has_role(const Json& message, std::string_view role) { return string_member(message, "role") == role; }

size_t count_calls(const Json& message) {
  const Json* calls = find_member(message, "tool_calls");
  return calls != nullptr && calls->is_array() ? calls->size() : 0;
}

bool is_part_of_exchange(const Json& message) {
  return count_calls(message) > 0 || has_role(message, "tool");
}

// Of a tool or a call.
Json& function_of(Json& object) {
  return find_member(object, "function") != nullptr ? object["function"] : object;
}

std::string text_of(const Json& message) {
  const Json* content = find_member(message, "content");
  if (content == nullptr || !content->is_array()) return std::string(string_member(message, "content"));
  std::string text;
  for (const Json& part : *content) text.append(text.empty() ? "" : "\n").append(string_member(part, "text"));
  return text;
}

Json make_message(std::string_view role, std::string content) {
  Json message = Json::object();
  message["role"] = std::string(role);
  message["content"] = std::move(content);
  return message;
}

void append_text(std::string& text, std::string_view separator, std::string_view more) {
  text.append(text.empty() ? "" : separator).append(more);
}

// Leaves the message only its role and its text, and so a long run of merges takes linear time.
void merge_into(Json& message, std::string_view separator, std::string_view more) {
  if (message.size() > 2 || !message["content"].is_string()) {
    message = make_message(string_member(message, "role"), text_of(message));
  }
  append_text(message["content"].get_ref<std::string&>(), separator, more);
}

bool has_media(const Json& message) {
  const Json* content = find_member(message, "content");
  return content != nullptr && content->is_array() && std::ranges::any_of(*content, [](const Json& part) {
           return string_member(part, "type") != "text";
         });
}

// Of one message into another, with any media of either.
void merge_message(Json& message, std::string_view separator, const Json& more) {
  if (!has_media(message) && !has_media(more)) return merge_into(message, separator, text_of(more));
  Json parts = Json::array();
  std::string text;
  const auto end_text = [&] {
    if (!text.empty()) parts.push_back({{"type", "text"}, {"text", std::exchange(text, {})}});
  };
  for (const Json* source : {&std::as_const(message), &more}) {
    if (!text.empty() || !parts.empty()) text += separator;
    if (!has_media(*source)) {
      text += text_of(*source);
      continue;
    }
    end_text();
    for (const Json& part : (*source)["content"]) parts.push_back(part);
  }
  end_text();
  message = {{"role", message["role"]}, {"content", std::move(parts)}};
}

// A call that was cut off, or that the model got wrong, comes back as we gave it out.
void wrap_broken_arguments(Json& message) {
  if (count_calls(message) == 0) return;
  for (Json& call : message["tool_calls"]) {
    Json& function = function_of(call);
    const std::string_view text = string_member(function, "arguments");
    if (!text.starts_with('{') || Json::accept(text)) continue;
    Json wrapped = Json::object();
    wrapped["invalid_json"] = std::string(text);
    function["arguments"] = std::move(wrapped);
  }
}

// Many templates take only one system message, so those at the start become one.
void turn_developer_into_system(Messages& messages) {
  for (Json& message : messages) {
    if (has_role(message, "developer")) message["role"] = "system";
  }
  size_t leading = 1;
  for (;
       leading < messages.size() && has_role(messages[0], "system") && has_role(messages[leading], "system");
       ++leading) {
    merge_message(messages[0], "\n\n", messages[leading]);
  }
  messages.erase(messages.begin() + 1, messages.begin() + leading);
}

std::string hermes_call(Json& call) {
  const Json& function = function_of(call);
  const Json* arguments = find_member(function, "arguments");
  std::string text;
  if (arguments != nullptr)
    text = arguments->is_string() ? trim(string_member(function, "arguments")) : dump_json(*arguments);
  return fmt::format("{}\n{{\"name\": {}, \"arguments\": {}}}\n{}", kCallOpen,
                     dump_json(*find_member(function, "name")), text.empty() ? "{}" : text, kCallClose);
}

void write_hermes_calls(Messages& messages) {
  for (Json& message : messages) {
    if (count_calls(message) == 0) continue;
    Json calls = std::exchange(message["tool_calls"], Json());
    std::string text = text_of(message);
    for (Json& call : calls) append_text(text, "\n", hermes_call(call));
    message["content"] = std::move(text);
  }
}

// Results become the user's turn. It joins any next to it, as many templates insist that turns alternate.
Messages with_results_as_text(Messages messages) {
  Messages written;
  bool follows_result = false;
  for (Json& message : messages) {
    const bool is_result = has_role(message, "tool");
    if (is_result) {
      Json wrapped = make_message("user", "<tool_response>");
      merge_message(wrapped, "\n", message);
      merge_message(wrapped, "\n", make_message("user", "</tool_response>"));
      message = std::move(wrapped);
    }
    if ((is_result || follows_result) && has_role(message, "user") && !written.empty() &&
        has_role(written.back(), "user")) {
      merge_message(written.back(), "\n", message);
    } else {
      written.push_back(std::move(message));
    }
    follows_result = is_result;
  }
  return written;
}

// Each call is followed by its own result, since such templates show no ids.
Messages with_one_call_a_turn(Messages messages) {
  Messages split;
  for (auto next = messages.begin(); next != messages.end();) {
    Json message = std::move(*next++);
    if (count_calls(message) < 2) {
      split.push_back(std::move(message));
      continue;
    }
    const auto results_end =
        std::find_if(next, messages.end(), [](const Json& m) { return !has_role(m, "tool"); });
    std::multimap<std::string, Json, std::less<>> results;
    for (; next != results_end; ++next) {
      std::string id(string_member(*next, "tool_call_id"));
      results.emplace(std::move(id), std::move(*next));
    }
    Json calls = std::exchange(message["tool_calls"], Json());
    for (Json& call : calls) {
      const std::string id(string_member(call, "id"));
      message["tool_calls"].push_back(std::move(call));
      split.push_back(std::exchange(message, make_message("assistant", "")));
      if (const auto result = results.lower_bound(id); result != results.end() && result->first == id) {
        split.push_back(std::move(results.extract(result).mapped()));
      }
    }
    for (auto& [id, result] : results) split.push_back(std::move(result));
  }
  return split;
}

// The same id always gives the same short one, so that a chat's next turn finds its prefix in the cache.
std::string short_id(std::string_view id) {
  if (id.size() == kMistralIdSize && id.find_first_not_of(kLettersAndDigits) == std::string_view::npos)
    return std::string(id);
  uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const unsigned char byte : id) hash = (hash ^ byte) * 0x100000001b3;
  std::string shortened;
  for (; shortened.size() < kMistralIdSize; hash /= kLettersAndDigits.size()) {
    shortened += kLettersAndDigits[hash % kLettersAndDigits.size()];
  }
  return shortened;
}

void shorten_ids(Messages& messages) {
  const auto shorten = [](Json& object, const char* name) {
    std::string id = short_id(string_member(object, name));
    object[name] = std::move(id);
  };
  for (Json& message : messages) {
    if (has_role(message, "tool")) shorten(message, "tool_call_id");
    if (count_calls(message) == 0) continue;
    for (Json& call : message["tool_calls"]) shorten(call, "id");
  }
}

// To where such a template would put it if the user had the last word.
void move_system_to_last_question(Messages& messages) {
  if (!has_role(messages[0], "system") || has_role(messages.back(), "user")) return;
  const auto question =
      std::find_if(messages.rbegin(), messages.rend(), [](const Json& m) { return has_role(m, "user"); });
  if (question == messages.rend()) return;
  Json joined = make_message("user", "");
  merge_message(joined, "", messages[0]);
  merge_message(joined, "\n\n", *question);
  *question = std::move(joined);
  messages.erase(messages.begin());
}

// For a template that writes calls itself.
void fit_exchanges(const TemplateTraits& traits, Messages& messages) {
  if (!traits.shows_parallel_calls) messages = with_one_call_a_turn(std::move(messages));
  if (traits.needs_short_ids || (traits.style && is_mistral(*traits.style))) shorten_ids(messages);
  for (Json& message : messages) {
    if (traits.refuses_content_with_calls && count_calls(message) > 0) message["content"] = "";
  }
  if (traits.loses_system) move_system_to_last_question(messages);
}

void open_with_system(Messages& messages) {
  if (!has_role(messages[0], "system") && !has_role(messages[0], "developer")) {
    messages.insert(messages.begin(), make_message("system", ""));
  }
}

// As Phi-4-mini has them: the bare definitions, as JSON text.
void put_tools_in_system(Json& tools, Messages& messages) {
  std::string list;
  for (Json& tool : tools) append_text(list, ", ", dump_json(function_of(tool)));
  open_with_system(messages);
  if (text_of(messages[0]).empty()) messages[0]["content"] = kSystemForTools;
  messages[0]["tools"] = fmt::format("[{}]", list);
}

void describe_tools(const Json& tools, bool has_system_role, Messages& messages) {
  std::string description(kToolsIntroduction);
  for (const Json& tool : tools) description.append(dump_json(tool)).append("\n");
  description += kToolsInstruction;

  open_with_system(messages);
  merge_message(messages[0], "\n\n", make_message("system", std::move(description)));
  if (has_system_role) return;
  messages[0]["role"] = "user";
  if (messages.size() > 1 && has_role(messages[1], "user")) {
    merge_message(messages[0], "\n\n", messages[1]);
    messages.erase(messages.begin() + 1);
  }
}

// Says whether any tool lacked one.
bool fill_optional_members(Json& tools) {
  bool filled = false;
  const auto fill = [&](Json& object, const char* name, const Json& value) {
    if (find_member(object, name) != nullptr) return;
    object[name] = value;
    filled = true;
  };
  for (Json& tool : tools) {
    Json& function = function_of(tool);
    fill(function, "description", "");
    fill(function, "parameters", any_object_schema());
    fill(function["parameters"], "properties", Json::object());
  }
  return filled;
}

bool shows_role(const ChatTemplate& chat_template, std::string_view role) {
  constexpr std::string_view kMark = "TrigaRoleMark";
  const Json trial = {{"messages", Json::array({make_message("user", "a"),
                                                make_message(std::string(role), std::string(kMark))})}};
  try {
    return chat_template.render(trial).text.find(kMark) != std::string::npos;
  } catch (const Error&) {
    return false;
  }
}

// Many templates pass over a role that they do not know, and all of them over `function_call`.
void refuse_what_would_be_lost(const ChatTemplate& chat_template, const Json& messages) {
  constexpr size_t kMaxRoles = 64;  // each costs a rendering
  std::set<std::string_view> roles = {"", "system", "developer", "user", "assistant", "tool"};
  for (size_t i = 0; i < messages.size(); ++i) {
    const std::string_view role = string_member(messages[i], "role");
    if (roles.insert(role).second && (roles.size() > kMaxRoles || !shows_role(chat_template, role))) {
      fail(ErrorKind::kInvalidArgument,
           "messages[{}].role is {}, and must be system, developer, user, assistant or tool", i, quote(role));
    }
    if (find_member(messages[i], "function_call") != nullptr)
      fail(ErrorKind::kUnsupported, "messages[{}].function_call is not supported. Send tool_calls.", i);
  }
}

}  // namespace

RenderedChat render_conversation(const ChatTemplate& chat_template, const Json& request,
                                 const ReplyRequest& reply,
                                 const std::function<const TemplateTraits&()>& traits) {
  const Json* given = find_member(request, "messages");
  if (given == nullptr || !given->is_array()) return chat_template.render(request);
  refuse_what_would_be_lost(chat_template, *given);
  const bool has_exchanges = std::any_of(given->begin(), given->end(), is_part_of_exchange);
  const bool has_unknown_developer =
      std::any_of(given->begin(), given->end(), [](const Json& m) { return has_role(m, "developer"); }) &&
      !traits().knows_developer;
  const bool lists_tools = find_member(request, "tools") != nullptr;
  if (!lists_tools && !has_exchanges && !has_unknown_developer) return chat_template.render(request);

  Json fitted = request;
  Messages& messages = fitted["messages"].get_ref<Messages&>();
  for (Json& message : messages) wrap_broken_arguments(message);
  chat::read_request(fitted);  // so that errors name members by their places in the request as it was sent
  if (has_unknown_developer) turn_developer_into_system(messages);
  if (!lists_tools && !has_exchanges) return chat_template.render(fitted);

  const TemplateTraits& known = traits();
  const bool offers_tools = !reply.callable.empty();
  const bool passes_tools = offers_tools && known.style && known.shows_tools;
  const bool shows_calls = passes_tools ? known.shows_calls_with_tools : known.shows_calls_without_tools;
  const bool writes_lists = !shows_calls && known.style && syntax_of(*known.style).is_list;
  if (writes_lists) {
    if (!known.shows_results) messages = with_results_as_text(std::move(messages));
  } else if (!shows_calls || (reply.has_tools && !known.style)) {
    write_hermes_calls(messages);
    messages = with_results_as_text(std::move(messages));
  } else {
    fit_exchanges(known, messages);
  }
  const auto render = [&] {
    chat::Request chat = chat::read_request(fitted);
    if (writes_lists) write_calls_into_content(chat, *known.style);
    return chat_template.render_checked(std::move(chat));
  };

  if (!passes_tools) {
    if (offers_tools && known.style) put_tools_in_system(fitted["tools"], messages);
    if (offers_tools && !known.style) describe_tools(fitted["tools"], known.shows_system, messages);
    fitted["tools"] = known.needs_tools ? Json::array() : Json();
    return render();
  }
  try {
    return render();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalidArgument || !fill_optional_members(fitted["tools"])) throw;
  }
  return render();
}

}  // namespace triga::reply
