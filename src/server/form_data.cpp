#include "server/form_data.h"

#include <algorithm>
#include <map>
#include <optional>

#include "base/error.h"
#include "base/spelling.h"
#include "server/api_error.h"
#include "server/limits.h"

namespace triga::server {
namespace {

constexpr std::string_view kLineEnd = "\r\n";
constexpr size_t kMaxBoundaryBytes = 70;  // RFC 2046's
constexpr size_t kNowhere = std::string_view::npos;

[[noreturn]] void refuse_form(std::string_view reason) {
  throw ApiError(400, "invalid_form", fmt::format("the body is not valid multipart/form-data: {}", reason));
}

// Takes what comes before `separator` off `text`, and the separator too; all of it if there is none.
std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + separator.size()));
  return head;
}

// `text` starts with a quote. Other backslashes are kept, as browsers leave them unescaped.
std::string take_quoted(std::string_view& text) {
  std::string value;
  for (size_t i = 1; i < text.size(); ++i) {
    if (text[i] == '"') {
      text.remove_prefix(i + 1);
      return value;
    }
    if (const std::string_view pair = text.substr(i, 2); pair == R"(\")" || pair == R"(\\)") ++i;
    value += text[i];
  }
  refuse_form("a quote in a header is not closed");
}

// Such as `form-data; name="file"`. The type and the parameters' names are in lower case.
struct HeaderValue {
  std::string type;
  std::map<std::string, std::string> parameters;
};

HeaderValue read_header_value(std::string_view text) {
  HeaderValue header{to_lower(trim(take_until(text, ";")))};
  while (!text.empty()) {
    const size_t end = text.find_first_of("=;");
    if (end == kNowhere || text[end] == ';') {
      take_until(text, ";");
      continue;
    }
    std::string& value = header.parameters[to_lower(trim(take_until(text, "=")))];
    text = trim(text);
    value = text.starts_with('"') ? take_quoted(text) : std::string(trim(take_until(text, ";")));
  }
  return header;
}

std::string boundary_of(std::string_view content_type) {
  HeaderValue header = read_header_value(content_type);
  if (header.type != "multipart/form-data") {
    throw ApiError(400, "invalid_form",
                   fmt::format("this route takes multipart/form-data, and the Content-Type is {}",
                               header.type.empty() ? "missing" : quote(header.type)));
  }
  const std::string& boundary = header.parameters["boundary"];
  if (boundary.empty() || boundary.size() > kMaxBoundaryBytes)
    refuse_form(fmt::format("the Content-Type needs a boundary of 1 to {} characters", kMaxBoundaryBytes));
  return boundary;
}

struct Delimiter {
  size_t start = 0;  // of the line end before it
  size_t end = 0;    // after its own line end
  bool is_last = false;
};

// The first line from `from` on that is `marker`, "--BOUNDARY". One that only starts like it is content.
Delimiter find_delimiter(std::string_view body, std::string_view marker, size_t from) {
  for (size_t at = body.find(marker, from); at != kNowhere; at = body.find(marker, at + 1)) {
    if (at != 0 && !body.substr(from, at - from).ends_with(kLineEnd)) continue;
    const size_t start = at - std::min(at, kLineEnd.size());
    const std::string_view rest = body.substr(at + marker.size());
    if (rest.starts_with("--")) return {start, body.size(), /*is_last=*/true};
    const size_t padding = std::min(rest.find_first_not_of(" \t"), rest.size());
    if (rest.substr(padding).starts_with(kLineEnd))
      return {start, at + marker.size() + padding + kLineEnd.size()};
  }
  refuse_form(from == 0 ? "it lacks the boundary that the Content-Type names"
                        : "it ends before its last boundary");
}

FormField read_part(std::string_view part) {
  std::optional<HeaderValue> disposition;
  const size_t size = part.size();
  for (std::string_view line; !(line = take_until(part, kLineEnd)).empty();) {
    if (size - part.size() > kMaxFormHeaderBytes) {
      throw ApiError(
          400, "limit_exceeded",
          fmt::format("a field's header is larger than the limit of {} KiB", kMaxFormHeaderBytes / kKiB));
    }
    if (line.find(':') == kNowhere) refuse_form(fmt::format("{} is no header", quote(line)));
    const std::string name = to_lower(trim(take_until(line, ":")));
    if (name == "content-disposition") disposition = read_header_value(line);
    if (const std::string coding = to_lower(trim(line));
        name == "content-transfer-encoding" && coding != "binary" && coding != "8bit" && coding != "7bit") {
      refuse_form(fmt::format("the Content-Transfer-Encoding {} is not supported", quote(coding)));
    }
  }
  if (!disposition || disposition->type != "form-data" || !disposition->parameters.contains("name"))
    refuse_form("a part lacks \"Content-Disposition: form-data\" with a name");
  return {disposition->parameters["name"], disposition->parameters["filename"], part};
}

}  // namespace

std::vector<FormField> read_form(std::string_view content_type, std::string_view body) {
  const std::string marker = "--" + boundary_of(content_type);
  std::vector<FormField> fields;
  for (Delimiter before = find_delimiter(body, marker, 0); !before.is_last;) {
    if (fields.size() == kMaxFormFields) {
      throw ApiError(400, "limit_exceeded",
                     fmt::format("the form has more than the limit of {} fields", kMaxFormFields));
    }
    const Delimiter after = find_delimiter(body, marker, before.end);
    fields.push_back(read_part(body.substr(before.end, after.start - before.end)));
    before = after;
  }
  return fields;
}

}  // namespace triga::server
