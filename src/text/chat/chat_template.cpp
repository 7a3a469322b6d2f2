#include "text/chat/chat_template.h"

#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/utf8.h"
#include "text/chat/content.h"
#include "text/chat/request.h"
#include "text/chat/template_source.h"
#include "text/jinja/template.h"

namespace triga {
namespace {

using jinja::Value;

std::optional<jinja::Template> parse(const std::optional<chat::TemplateSource>& source) {
  if (!source) return std::nullopt;
  if (without_bom(source->text).find_first_not_of(" \t\r\n") == std::string_view::npos) {
    fail(ErrorKind::kInvalidFile, "{} is empty", source->name);
  }
  return jinja::Template(source->text, source->name);
}

Value as_list(const chat::Messages& messages) {
  jinja::Values items;
  for (const jinja::Dict& message : messages) items.push_back(Value::dict(message));
  return Value::list(std::move(items));
}

}  // namespace

struct ChatTemplate::Parsed {
  std::optional<jinja::Template> standard;
  std::optional<jinja::Template> tool_use;
  chat::SpecialTokens special_tokens;
  chat::TemplateSources sources;
  bool reads_only_parts = false;

  template <class Model>
  static std::optional<ChatTemplate> load(const Model& model, const std::optional<std::string>& replacement) {
    const chat::TemplateSources sources =
        replacement ? chat::TemplateSources{chat::TemplateSource{*replacement, "the given chat template"}}
                    : chat::find_templates(model);
    if (!sources.standard && !sources.tool_use) return std::nullopt;
    Parsed parsed{parse(sources.standard), parse(sources.tool_use), chat::find_special_tokens(model),
                  sources};
    parsed.reads_only_parts = parsed.loses_strings();
    return ChatTemplate(std::make_shared<const Parsed>(std::move(parsed)));
  }

  // Only templates for media do, and they name its kind.
  bool loses_strings() const {
    const auto names = [&](std::string_view kind) {
      return sources.standard->text.find(kind) != std::string::npos;
    };
    if (!standard || !(names("image") || names("audio"))) return false;
    jinja::Dict variables = variables_for({}, /*add_generation_prompt=*/true);
    return chat::reads_only_parts([&](const chat::Messages& trial) {
      variables.set("messages", as_list(trial));
      return standard->render(variables).text;
    });
  }

  const jinja::Template& choose(const chat::Request& request) const {
    if (request.tools && tool_use) return *tool_use;
    if (!standard) {
      fail(ErrorKind::kInvalidArgument,
           "the request has no tools, and the model's only template is for tools: {}", tool_use->name());
    }
    return *standard;
  }

  // All but the messages.
  jinja::Dict variables_for(const chat::Request& request, bool add_generation_prompt) const {
    jinja::Dict variables;
    for (const auto& [name, text] : special_tokens) variables.set(name, Value::string(text));
    variables.set("documents", Value::none());
    for (const auto& [name, value] : request.variables) variables.set(name, value);
    variables.set("tools", request.tools.value_or(Value::none()));
    variables.set("add_generation_prompt", Value::boolean(add_generation_prompt));
    return variables;
  }
};

ChatTemplate::ChatTemplate(std::shared_ptr<const Parsed> parsed) : parsed_(std::move(parsed)) {}

std::optional<ChatTemplate> ChatTemplate::from_folder(const std::filesystem::path& folder,
                                                      const std::optional<std::string>& replacement_source) {
  return Parsed::load(folder, replacement_source);
}

std::optional<ChatTemplate> ChatTemplate::from_gguf(const GgufFile& file,
                                                    const std::optional<std::string>& replacement_source) {
  return Parsed::load(file, replacement_source);
}

RenderedChat ChatTemplate::render(const Json& request, bool add_generation_prompt) const {
  return render_checked(chat::read_request(request), add_generation_prompt);
}

RenderedChat ChatTemplate::render_checked(chat::Request chat, bool add_generation_prompt) const {
  const jinja::Template& chosen = parsed_->choose(chat);
  if (chat.tools && chat.tools->truthy() && !chosen.reads("tools")) {
    log_warning("this prompt lacks the request's tools, as {} never reads them. infer and serve add them.",
                chosen.name());
  }

  jinja::Dict variables = parsed_->variables_for(chat, add_generation_prompt);
  const auto render_messages = [&](const chat::Messages& messages) {
    variables.set("messages", as_list(messages));
    jinja::Rendered rendered = chosen.render(variables);
    return RenderedChat{std::move(rendered.text), std::move(rendered.from_input)};
  };
  const auto render_trial = [&](const chat::Messages& trial) { return render_messages(trial).text; };
  chat::join_unread_parts(chat.messages, render_trial);
  if (parsed_->reads_only_parts) chat::wrap_strings(chat.messages);
  try {
    return render_messages(chat.messages);
  } catch (const Error& error) {
    // A reply that only calls tools has no content, and some templates cannot do without.
    if (error.kind() != ErrorKind::kInvalidArgument || !chat::fill_absent_content(chat.messages)) throw;
  }
  return render_messages(chat.messages);
}

bool ChatTemplate::reads_tools() const {
  return (parsed_->tool_use ? parsed_->tool_use : parsed_->standard)->reads("tools");
}

bool ChatTemplate::mentions(std::string_view text) const {
  const auto has_text = [&](const std::optional<chat::TemplateSource>& source) {
    return source && source->text.find(text) != std::string::npos;
  };
  return has_text(parsed_->sources.standard) || has_text(parsed_->sources.tool_use);
}

}  // namespace triga
