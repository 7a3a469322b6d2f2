#include "cli/server_connection.h"

#include <array>
#include <exception>
#include <memory>

#include <curl/curl.h>

#include "base/error.h"
#include "base/json.h"
#include "base/scope_exit.h"
#include "hub/http.h"

namespace triga::cli {
namespace {

struct Transfer {
  CURL* curl;
  const ServerCall& call;
  std::string unread;
  std::exception_ptr failure;  // held here, as it may not pass through C

  bool is_stream() const {
    const char* type = nullptr;
    curl_easy_getinfo(curl, CURLINFO_CONTENT_TYPE, &type);
    return call.on_line && type != nullptr && std::string_view(type).starts_with("text/event-stream");
  }

  void take(std::string_view bytes) {
    unread += bytes;
    if (unread.size() > kMaxJsonBytes)
      fail(ErrorKind::kLimitExceeded, "the server sent more than {} bytes at once", kMaxJsonBytes);
    if (!is_stream()) return;
    size_t start = 0;
    for (size_t end = 0; (end = unread.find('\n', start)) != std::string::npos; start = end + 1)
      call.on_line(std::string_view(unread).substr(start, end - start));
    unread.erase(0, start);
  }
};

size_t receive(char* data, size_t /*always 1*/, size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  try {
    transfer.take({data, size});
    return size;
  } catch (...) {
    transfer.failure = std::current_exception();
    return 0;
  }
}

// A proxy could not reach such a server, and should not see the chat.
bool is_loopback(std::string_view url) {
  const std::string host = hub::host_of(url) + ':';
  return host.starts_with("127.0.0.1:") || host.starts_with("localhost:") || host.starts_with("[::1]:");
}

// Empty if it was cancelled. curl_easy_perform would ask about that only once a second.
std::optional<CURLcode> perform(CURL* curl, const std::function<bool()>& cancelled) {
  const std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi(curl_multi_init(), curl_multi_cleanup);
  if (!multi || curl_multi_add_handle(multi.get(), curl) != CURLM_OK) return CURLE_FAILED_INIT;
  const ScopeExit detach([&] { curl_multi_remove_handle(multi.get(), curl); });
  while (!(cancelled && cancelled())) {
    int count = 0;
    if (curl_multi_perform(multi.get(), &count) != CURLM_OK) return CURLE_FAILED_INIT;
    if (const CURLMsg* done = curl_multi_info_read(multi.get(), &count)) return done->data.result;
    curl_multi_poll(multi.get(), nullptr, 0, /*timeout_ms=*/100, nullptr);
  }
  return std::nullopt;
}

}  // namespace

std::string normalized_server_url(std::string_view url) {
  while (url.ends_with('/')) url.remove_suffix(1);
  if (url.ends_with("/v1")) url.remove_suffix(3);
  return fmt::format("{}{}", url.find("://") == std::string_view::npos ? "http://" : "", url);
}

ServerReply call_server(const ServerAddress& server, const ServerCall& call) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(), curl_easy_cleanup);
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  if (!handle || !headers) fail(ErrorKind::kNetwork, "libcurl failed to start");

  CURL* curl = handle.get();
  Transfer transfer{curl, call};
  std::array<char, CURL_ERROR_SIZE> detail{};
  curl_easy_setopt(curl, CURLOPT_URL, (server.url + call.path).c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_NOPROXY, is_loopback(server.url) ? "*" : nullptr);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 10L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, call.timeout_ms);
  curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  if (call.json_body) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call.json_body->c_str());
  if (server.api_key) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, server.api_key->c_str());
  }

  const std::optional<CURLcode> code = perform(curl, call.cancelled);
  if (transfer.failure) std::rethrow_exception(transfer.failure);
  if (!code) return {};
  if (*code != CURLE_OK) {
    fail(ErrorKind::kNetwork, "the connection to the server at {} failed: {}", hub::host_of(server.url),
         detail[0] != '\0' ? detail.data() : curl_easy_strerror(*code));
  }
  ServerReply reply{.body = std::move(transfer.unread)};
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
  return reply;
}

}  // namespace triga::cli
