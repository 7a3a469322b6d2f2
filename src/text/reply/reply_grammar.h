// The grammar of a whole reply: free thinking, and then an answer or calls.
#pragma once

#include <functional>
#include <memory>

#include "text/grammar/grammar.h"
#include "text/reply/format.h"
#include "text/reply/reply_request.h"

namespace triga::reply {

bool needs_grammar(const ReplyRequest& request);

// Calls `tokens` last, so that a bad schema is refused without waiting for the table.
std::shared_ptr<const grammar::Grammar> make_reply_grammar(
    const ReplyRequest& request, const Format& format,
    const std::function<std::shared_ptr<const grammar::TokenTable>()>& tokens);

}  // namespace triga::reply
