// Bodies of the type multipart/form-data (RFC 7578).
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace triga::server {

struct FormField {
  std::string name;
  std::string file_name;   // what the client calls the file, if anything
  std::string_view value;  // within the body

  bool operator==(const FormField&) const = default;
};

// In the body's order. `content_type` is that header's value. Takes linear time, and throws ApiError.
std::vector<FormField> read_form(std::string_view content_type, std::string_view body);

}  // namespace triga::server
