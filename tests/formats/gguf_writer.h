// Writes GGUF files for tests. It checks nothing, so it can write bad ones too.
//   GgufFile file = GgufWriter().set("general.architecture", "llama").set("ids", std::vector{1, 2}).open();
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "formats/gguf.h"

namespace triga::test {

class GgufWriter {
 public:
  // The value is a bool, a number, a string or a std::vector of one of these; its C++ type picks its GGUF
  // type. It replaces any earlier value of the key.
  template <class Value>
  GgufWriter& set(std::string_view key, const Value& value) {
    return set_encoded(key, encode(type_of<Value>()) + encode(value));
  }

  template <class Element>
  GgufWriter& set(std::string_view key, const std::vector<Element>& values) {
    std::string encoded = encode(GgufType::kArray) + encode(type_of<Element>()) + encode(values.size());
    for (const Element& value : values) encoded += encode(value);
    return set_encoded(key, std::move(encoded));
  }

  // `encoded` is a type and a value, as in the file.
  GgufWriter& set_encoded(std::string_view key, std::string encoded);
  GgufWriter& erase(std::string_view key);

  GgufWriter& add(const Tensor& tensor);
  GgufWriter& add(std::string name, uint32_t ggml_type, Shape shape, std::string data);

  std::string bytes() const;
  GgufFile open(std::string name = "test.gguf") const;

  template <class Value>
  static std::string encode(const Value& value) {
    if constexpr (std::is_convertible_v<Value, std::string_view>) {
      return encode(std::string_view(value).size()).append(value);
    } else {
      return {reinterpret_cast<const char*>(&value), sizeof value};
    }
  }

 private:
  struct TensorEntry {
    std::string name;
    uint32_t ggml_type;
    Shape shape;
    std::string data;
  };

  template <class Value>
  static constexpr GgufType type_of() {
    using enum GgufType;
    if constexpr (std::is_convertible_v<Value, std::string_view>) {
      return kString;
    } else if constexpr (std::is_same_v<Value, bool>) {
      return kBool;
    } else if constexpr (std::is_floating_point_v<Value>) {
      return sizeof(Value) == 4 ? kF32 : kF64;
    } else if constexpr (std::is_signed_v<Value>) {
      return sizeof(Value) == 1 ? kI8 : sizeof(Value) == 2 ? kI16 : sizeof(Value) == 4 ? kI32 : kI64;
    } else {
      static_assert(std::is_unsigned_v<Value>);
      return sizeof(Value) == 1 ? kU8 : sizeof(Value) == 2 ? kU16 : sizeof(Value) == 4 ? kU32 : kU64;
    }
  }

  std::vector<std::pair<std::string, std::string>> metadata_;
  std::vector<TensorEntry> tensors_;
};

std::shared_ptr<const Storage> storage_of(std::string_view bytes);

}  // namespace triga::test
