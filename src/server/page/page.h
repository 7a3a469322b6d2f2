// The chat page, built into the program.
#pragma once

#include <string_view>

namespace triga::server {

// One HTML document in UTF-8, with its styles and scripts inline.
std::string_view chat_page();

// Its Content-Security-Policy: only those styles and scripts run, and they reach only this server.
std::string_view chat_page_policy();

}  // namespace triga::server
