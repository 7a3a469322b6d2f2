// The two ways to stop: fail() for bad input, TRIGA_CHECK for a broken invariant of ours.
#pragma once

#include <string>
#include <string_view>

#include <fmt/core.h>

#include "triga/error.h"

namespace triga {

[[noreturn]] void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args args);
[[noreturn]] void abort_on_broken_invariant(const char* condition, const char* file, int line);

// Throws an Error. The message names the cause and the value received, and says what to do where we know.
template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw_error(kind, format, fmt::make_format_args(args...));
}

// For any exception, ours or not.
ErrorKind kind_of(const std::exception& failure);

// Text from a file or a peer, made fit for a message: in double quotes, shortened, control bytes escaped.
std::string quote(std::string_view untrusted);

}  // namespace triga

// Aborts, in every build type. No input may be able to make it fire.
#define TRIGA_CHECK(condition) \
  ((condition) ? void() : ::triga::abort_on_broken_invariant(#condition, __FILE__, __LINE__))
