#include "server/access.h"

#include <algorithm>

#include <openssl/crypto.h>

#include "base/error.h"
#include "base/spelling.h"
#include "hub/hash.h"
#include "server/api_error.h"

namespace triga::server {
namespace {

// Digests have one length, so comparing them tells nothing of the key's.
std::string digest_of(std::string_view key) {
  hub::Hasher hasher = hub::Hasher::sha256();
  hasher.update(key);
  return hasher.finish();
}

bool has_only(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

std::string_view without_port(std::string_view host) {
  const size_t colon = host.rfind(':');
  const bool has_port = colon != std::string_view::npos && parse_unsigned(host.substr(colon + 1));
  return has_port ? host.substr(0, colon) : host;
}

// Browsers look none of these up in DNS, so no one can rebind them.
bool is_address_or_localhost(std::string_view name) {
  if (name.starts_with('[') && name.ends_with(']')) {
    return has_only(name.substr(1, name.size() - 2), "0123456789abcdef:.");
  }
  return has_only(name, "0123456789.") || name == "localhost";
}

bool allows(const std::vector<std::string>& list, std::string_view value) {
  return std::ranges::any_of(list, [&](const std::string& entry) { return entry == "*" || entry == value; });
}

}  // namespace

AccessPolicy::AccessPolicy(const AccessOptions& options, const std::string& own_host)
    : key_digest_(options.api_key ? digest_of(*options.api_key) : ""), hosts_{to_lower(own_host)} {
  for (const std::string& host : options.allowed_hosts) {
    if (host != "*" && !has_only(to_lower(without_port(host)), "abcdefghijklmnopqrstuvwxyz0123456789.-_")) {
      fail(ErrorKind::kInvalidArgument, "the allowed host {} must be a name such as box.example, or *",
           quote(host));
    }
    hosts_.push_back(to_lower(without_port(host)));
  }
  for (std::string_view origin : options.allowed_origins) {
    if (origin.ends_with('/')) origin.remove_suffix(1);
    const size_t scheme_end = origin.find("://");
    if (origin != "*" && (scheme_end == std::string_view::npos ||
                          origin.find_first_of("/*", scheme_end + 3) != std::string_view::npos)) {
      fail(ErrorKind::kInvalidArgument, "the allowed origin {} must be like https://app.example:3000, or *",
           quote(origin));
    }
    origins_.push_back(to_lower(origin));
  }
}

void AccessPolicy::check_caller(const HttpRequest& request, HttpHeaders& response_headers) const {
  const std::string host = to_lower(request.header("host").value_or(""));
  if (host.empty()) throw ApiError(400, "invalid_http", "the request has no Host header");
  if (const std::string_view name = without_port(host);
      !is_address_or_localhost(name) && !allows(hosts_, name)) {
    throw ApiError(403, "host_not_allowed",
                   fmt::format("the Host {} is not allowed. To allow it, start the server with --allow-host.",
                               quote(name)));
  }

  const auto given = request.header("origin");
  if (!given) return;
  const std::string origin = to_lower(*given);
  // Our own page; through a proxy that adds TLS, it has the other scheme.
  if (origin == "http://" + host || origin == "https://" + host) return;
  if (!allows(origins_, origin)) {
    throw ApiError(
        403, "origin_not_allowed",
        fmt::format("the Origin {} is not allowed. To allow it, start the server with --allow-origin.",
                    quote(origin)));
  }
  response_headers["Access-Control-Allow-Origin"] = *given;
  response_headers["Vary"] = "Origin";
}

void AccessPolicy::check_key(const HttpRequest& request) const {
  if (key_digest_.empty()) return;
  const std::string_view header = request.header("authorization").value_or("");
  const size_t space = header.find(' ');
  // The second is openpi's.
  if (const std::string scheme = to_lower(header.substr(0, space + 1));
      scheme != "bearer " && scheme != "api-key ") {
    throw ApiError(401, "invalid_api_key",
                   "this server needs an API key, sent as \"Authorization: Bearer KEY\"");
  }
  const std::string digest = digest_of(trim(header.substr(space)));
  if (CRYPTO_memcmp(digest.data(), key_digest_.data(), digest.size()) != 0) {
    throw ApiError(401, "invalid_api_key", "the API key is wrong");
  }
}

HttpResponse preflight_response(const HttpRequest& request) {
  HttpResponse response{
      .status = 204,
      .headers = {{"Access-Control-Allow-Methods", "GET, POST"}, {"Access-Control-Max-Age", "600"}}};
  // OpenAI's JavaScript client sends many headers of its own.
  if (const auto headers = request.header("access-control-request-headers")) {
    response.headers["Access-Control-Allow-Headers"] = *headers;
  }
  if (request.header("access-control-request-private-network")) {
    response.headers["Access-Control-Allow-Private-Network"] = "true";
  }
  return response;
}

}  // namespace triga::server
