#include "server/api_error.h"

#include <new>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/log.h"

namespace triga::server {
namespace {

std::string_view type_of(int status) {
  switch (status) {
    case 401: return "authentication_error";
    case 403: return "permission_error";
    case 429: return "rate_limit_error";
    default: return status < 500 ? "invalid_request_error" : "server_error";
  }
}

}  // namespace

ApiError::ApiError(int status, std::string_view code, const std::string& message, std::string param)
    : std::runtime_error(message), status_(status), code_(code), param_(std::move(param)) {}

ApiError ApiError::from(const Error& error) {
  switch (error.kind()) {
    case ErrorKind::kInvalidArgument:
    case ErrorKind::kInvalidFile: return {400, "invalid_value", error.what()};
    case ErrorKind::kUnsupported: return {400, "unsupported_value", error.what()};
    case ErrorKind::kLimitExceeded: return {400, "limit_exceeded", error.what()};
    case ErrorKind::kContextOverflow: return {400, "context_length_exceeded", error.what()};
    case ErrorKind::kNumeric: return {500, "numeric_error", error.what()};
    case ErrorKind::kDevice: return {503, "device_failed", error.what()};
    case ErrorKind::kOutOfMemory: return {503, "out_of_memory", error.what()};
    default: return {500, "internal_error", error.what()};
  }
}

ApiError ApiError::from(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const ApiError& error) {
    return error;
  } catch (const Error& error) {
    return from(error);
  } catch (const std::bad_alloc&) {
    return {503, "out_of_memory", "the server is out of memory"};
  } catch (const std::exception& error) {
    log_warning("a request failed: {}", error.what());
    return {500, "internal_error", error.what()};
  }
}

HttpResponse ApiError::response() const {
  const Json error = {{"message", what()},
                      {"type", type_of(status_)},
                      {"param", param_.empty() ? Json() : Json(param_)},
                      {"code", code_}};
  HttpResponse response{.status = status_, .body = dump_json({{"error", error}})};
  if (status_ == 401) response.headers["WWW-Authenticate"] = "Bearer";
  if (status_ == 429 || status_ == 503) response.headers["Retry-After"] = "1";
  return response;
}

}  // namespace triga::server
