// Fits each message's content to a template: the API allows more forms than any one template reads.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "text/jinja/value.h"

namespace triga::chat {

using Messages = std::vector<jinja::Dict>;

// Leaves content as parts where the template reads parts, and joins them with newlines elsewhere. Given a
// list, other templates fail, skip it, or print it as Python would, and only a trial can tell: `render` is
// called once, with markers for texts, if any message has parts.
void join_unread_parts(Messages& messages, const std::function<std::string(const Messages&)>& render);

// Whether the template loses content that is a string, as SmolVLM's does. wrap_strings() makes each a part.
bool reads_only_parts(const std::function<std::string(const Messages&)>& render);
void wrap_strings(Messages& messages);

// Parts are joined with newlines, and absent content is empty.
jinja::Text content_as_text(const jinja::Dict& message);

// Gives empty content to each message that has none, and says whether there was one.
bool fill_absent_content(Messages& messages);

}  // namespace triga::chat
