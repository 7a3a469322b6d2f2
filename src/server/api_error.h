#pragma once

#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>

#include "server/http.h"
#include "triga/error.h"

namespace triga::server {

// A refusal or a failure, as OpenAI's API reports one.
class ApiError : public std::runtime_error {
 public:
  // `code` is a literal. `param` is the field at fault, if there is one.
  ApiError(int status, std::string_view code, const std::string& message, std::string param = {});

  static ApiError from(const Error& error);
  static ApiError from(const std::exception_ptr& failure);

  int status() const { return status_; }
  std::string_view code() const { return code_; }
  const std::string& param() const { return param_; }

  HttpResponse response() const;

 private:
  int status_;
  std::string_view code_;
  std::string param_;
};

}  // namespace triga::server
