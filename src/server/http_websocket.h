// Only its source includes Beast's WebSocket, which is slower yet to compile than the rest of Boost.
#pragma once

#include "server/http_site.h"
#include "server/websocket.h"

namespace triga::server {

// Answers the request for an upgrade, and adds a link to the site. Nothing may be pending on the socket.
void start_websocket(Site& site, Socket socket, const HttpRequest& request, WebSocketHandler& handler);

}  // namespace triga::server
