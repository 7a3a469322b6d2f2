// Who may use the server. A web page can make a browser send requests to loopback, so being local is not
// enough.
#pragma once

#include <string>
#include <vector>

#include "server/http.h"
#include "server/server_options.h"

namespace triga::server {

// Its checks throw ApiError.
class AccessPolicy {
 public:
  // `own_host` is what the server listens on. Throws Error for an entry that could never match.
  AccessPolicy(const AccessOptions& options, const std::string& own_host);

  // Refuses a Host whose DNS a stranger may have pointed here, and a page of another origin. For an origin
  // that is allowed, it adds what a browser needs to show it the response.
  void check_caller(const HttpRequest& request, HttpHeaders& response_headers) const;
  void check_key(const HttpRequest& request) const;

 private:
  std::string key_digest_;  // empty if no key is needed
  std::vector<std::string> hosts_;
  std::vector<std::string> origins_;
};

// The answer to a browser that asks what an allowed origin may send.
HttpResponse preflight_response(const HttpRequest& request);

}  // namespace triga::server
