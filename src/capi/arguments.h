// Reading what a C caller passed. `what` names the argument in errors, which are all kInvalidArgument.
#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "triga/triga.h"

namespace triga::capi {

void check_not_null(const void* pointer, std::string_view what);
void check_array(const void* first, size_t count, size_t item_bytes, std::string_view what);
void check_struct_size(size_t given, std::span<const size_t> earlier, size_t ours, std::string_view what);

// A struct's sizes in earlier releases. One that grows must be read at each size that it has had, with zeros
// for the rest, and its new fields must start past its old padding.
template <class Struct>
inline constexpr std::array<size_t, 0> kEarlierSizes{};
template <>
inline constexpr std::array<size_t, 2> kEarlierSizes<triga_model_options>{
    offsetof(triga_model_options, mmproj), offsetof(triga_model_options, statistics)};
template <>
inline constexpr std::array<size_t, 1> kEarlierSizes<triga_message>{offsetof(triga_message, media)};
template <>
inline constexpr std::array<size_t, 1> kEarlierSizes<triga_prompt>{offsetof(triga_prompt, transcription)};

// Valid UTF-8.
std::string_view view_text(triga_string string, std::string_view what);
std::string read_text(triga_string string, std::string_view what);
// Also free of NULs, at which the system would cut it short.
std::string read_name(triga_string string, std::string_view what);

template <class Item>
std::span<const Item> read_array(const Item* first, size_t count, std::string_view what) {
  check_array(first, count, sizeof(Item), what);
  return {first, count};
}

template <class Struct>
Struct read_struct(const Struct* given, std::string_view what) {
  check_not_null(given, what);
  Struct copy{};
  std::memcpy(&copy, given, sizeof copy.struct_size);
  check_struct_size(copy.struct_size, kEarlierSizes<Struct>, sizeof(Struct), what);
  std::memcpy(&copy, given, copy.struct_size);
  return copy;
}

template <class Struct>
Struct read_struct_or_defaults(const Struct* given, std::string_view what) {
  return given != nullptr ? read_struct(given, what) : Struct{sizeof(Struct)};
}

template <class Struct, class Visit>
void for_each_struct(const Struct* first, size_t count, std::string_view what, const Visit& visit) {
  check_array(first, count, sizeof(Struct), what);
  const auto* bytes = reinterpret_cast<const std::byte*>(first);
  size_t stride = 0;
  for (size_t i = 0; i < count; ++i) {
    const Struct item = read_struct(reinterpret_cast<const Struct*>(bytes + i * stride), what);
    if (i == 0) stride = item.struct_size;
    check_struct_size(item.struct_size, {}, stride, what);
    visit(item);
  }
}

template <class Struct>
std::vector<Struct> read_structs(const Struct* first, size_t count, std::string_view what) {
  std::vector<Struct> items;
  for_each_struct(first, count, what, [&](const Struct& item) { items.push_back(item); });
  return items;
}

template <class Value>
std::optional<Value> read_optional(const Value* given) {
  return given != nullptr ? std::optional(*given) : std::nullopt;
}

// Where a result goes. It is cleared at once, so that a failure leaves nothing stale in it.
template <class Value>
Value& result_in(Value* place, std::string_view what) {
  check_not_null(static_cast<const void*>(place), what);
  return *place = Value{};
}

// The same, for a result that the caller need not take.
template <class Value>
void clear_if_wanted(Value* place) {
  if (place != nullptr) *place = Value{};
}

}  // namespace triga::capi
