#include "formats/npy_header.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "base/spelling.h"

namespace triga {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Takes the magic, the version and the header off `bytes`.
std::string_view take_npy_header(std::string_view& bytes, std::string_view name) {
  if (!bytes.starts_with(kNpyMagic))
    fail(ErrorKind::kInvalidFile, "{} is no .npy file. Write it with numpy.save.", name);
  const auto take = [&](size_t count) {
    if (bytes.size() < count) fail(ErrorKind::kInvalidFile, "{} ends within its header", name);
    const std::string_view taken = bytes.substr(0, count);
    bytes.remove_prefix(count);
    return taken;
  };
  const auto version = static_cast<unsigned char>(take(kNpyMagic.size() + 2)[kNpyMagic.size()]);
  if (version < 1 || version > 3)
    fail(ErrorKind::kUnsupported, "{} is in version {} of NumPy's format, not 1, 2 or 3", name, version);
  const std::string_view field = take(version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, field.data(), field.size());
  return take(length);
}

// The header is a Python dict of strings, booleans and tuples, which differs from JSON only in spelling.
// Null if it is something else.
Json python_dict_as_json(std::string_view header) {
  std::string text;
  for (size_t at = 0; at < header.size(); ++at) {
    const char c = header[at];
    if (c == ' ') continue;
    if ((c == ')' || c == '}') && text.ends_with(',')) text.pop_back();
    const bool is_boolean = header.substr(at).starts_with("True") || header.substr(at).starts_with("False");
    text += c == '\''    ? '"'
            : c == '('   ? '['
            : c == ')'   ? ']'
            : is_boolean ? static_cast<char>(c - 'A' + 'a')
                         : c;
  }
  try {
    return parse_json(text, "");
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace

NpyHeader take_npy_matrix_header(std::string_view& bytes, std::string_view name) {
  const std::string_view text = take_npy_header(bytes, name);
  const Json header = python_dict_as_json(text);
  const Json* dtype = find_member(header, "descr");
  const Json* is_fortran = find_member(header, "fortran_order");
  const Json* shape = find_member(header, "shape");
  if (dtype == nullptr || is_fortran == nullptr || !is_fortran->is_boolean() || shape == nullptr ||
      !shape->is_array() ||
      !std::all_of(shape->begin(), shape->end(), std::mem_fn(&Json::is_number_unsigned))) {
    fail(ErrorKind::kInvalidFile, "{} has a damaged header: {}", name, quote(trim(text)));
  }
  if (is_fortran->get<bool>()) {
    fail(ErrorKind::kInvalidFile,
         "{} is in Fortran's order, and must be in C's. Save it with numpy.ascontiguousarray.", name);
  }
  const size_t axes = shape->size();
  if (axes != 2 && !(axes == 3 && shape->front() == 1))
    fail(ErrorKind::kInvalidFile, "{} has the shape {}, and must be a matrix", name,
         quote(dump_json(*shape)));

  return {dtype->is_string() ? dtype->get<std::string>() : "", (*shape)[axes - 2].get<size_t>(),
          shape->back().get<size_t>()};
}

}  // namespace triga
