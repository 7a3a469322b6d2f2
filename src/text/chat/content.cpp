#include "text/chat/content.h"

#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "text/chat/request.h"

namespace triga::chat {
namespace {

using jinja::Dict;
using jinja::Value;

constexpr std::string_view kMarkerStart = "TrigaMarker";
constexpr size_t kMarkerSize = kMarkerStart.size() + 9;

// Letters and digits, which no escaping changes.
std::string text_marker(size_t message) { return fmt::format("{}T{:08}", kMarkerStart, message); }
std::string decoy_marker(size_t message) { return fmt::format("{}D{:08}", kMarkerStart, message); }

bool has_parts(const Dict& message) {
  const Value* content = member(message, "content");
  return content != nullptr && !content->is_string();
}

Dict text_part(const Value& text) {
  Dict part;
  part.set("type", Value::string("text"));
  part.set("text", text);
  return part;
}

// The decoy appears only if the template prints the part whole.
Value marked_parts(size_t message) {
  Dict part = text_part(Value::string(text_marker(message)));
  part.set("decoy", Value::string(decoy_marker(message)));
  return Value::list({Value::dict(std::move(part))});
}

std::unordered_set<std::string> printed_markers(Messages trial,
                                                const std::function<std::string(const Messages&)>& render) {
  for (size_t i = 0; i < trial.size(); ++i) {
    if (has_parts(trial[i])) trial[i].set("content", marked_parts(i));
  }
  fill_absent_content(trial);
  std::string text;
  try {
    text = render(trial);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kLimitExceeded) throw;
    return {};  // if the parts were not the cause, the real rendering reports it
  }
  std::unordered_set<std::string> markers;
  for (size_t at = 0; (at = text.find(kMarkerStart, at)) != std::string::npos; ++at) {
    markers.insert(text.substr(at, kMarkerSize));
  }
  return markers;
}

}  // namespace

jinja::Text content_as_text(const Dict& message) {
  const Value* content = member(message, "content");
  if (content == nullptr) return {};
  if (content->is_string()) return content->text();
  jinja::Text text;
  for (const Value& part : content->items()) {
    const Value* own = member(part.entries(), "text");
    if (own == nullptr) continue;  // media, whose loss the engine sees
    if (&part != content->items().data()) text.append("\n", jinja::Origin::kInput);
    text.append(own->text());
  }
  return text;
}

void join_unread_parts(Messages& messages, const std::function<std::string(const Messages&)>& render) {
  if (std::ranges::none_of(messages, has_parts)) return;
  const std::unordered_set<std::string> printed = printed_markers(messages, render);
  for (size_t i = 0; i < messages.size(); ++i) {
    const bool read_as_parts = printed.contains(text_marker(i)) && !printed.contains(decoy_marker(i));
    if (has_parts(messages[i]) && !read_as_parts) {
      messages[i].set("content", Value::string(content_as_text(messages[i])));
    }
  }
}

void wrap_strings(Messages& messages) {
  for (Dict& message : messages) {
    if (const Value* content = member(message, "content"); content != nullptr && content->is_string())
      message.set("content", Value::list({Value::dict(text_part(*content))}));
  }
}

bool reads_only_parts(const std::function<std::string(const Messages&)>& render) {
  Messages trial(1);
  trial[0].set("role", Value::string("user"));
  trial[0].set("content", Value::string(text_marker(0)));
  if (printed_markers(trial, render).contains(text_marker(0))) return false;
  wrap_strings(trial);
  const std::unordered_set<std::string> printed = printed_markers(trial, render);
  return printed.contains(text_marker(0)) && !printed.contains(decoy_marker(0));
}

bool fill_absent_content(Messages& messages) {
  bool filled = false;
  for (Dict& message : messages) {
    if (member(message, "content") != nullptr) continue;
    message.set("content", Value::string(""));
    filled = true;
  }
  return filled;
}

}  // namespace triga::chat
