// The bytes of HTTP/1.1 that the server writes, and the little that it reads without Boost.
#pragma once

#include <string>
#include <string_view>

#include "server/http.h"

namespace triga::server {

// Up to and with the empty line.
std::string response_head(int status, std::string_view reason, const HttpHeaders& headers);

// A server-sent event. `data` is one line.
std::string event_text(std::string_view data);
// One piece of a chunked body. An empty one ends the body.
std::string chunk_text(std::string_view bytes);

// A request's target without its query, percent-decoded. A malformed escape stays as it is.
std::string path_of_target(std::string_view target);

bool asks_for_websocket(const HttpRequest& request);

}  // namespace triga::server
