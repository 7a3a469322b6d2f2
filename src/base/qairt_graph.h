// The graphs in Qualcomm's context binaries. The runtime tells nothing of them, so all of this comes from a
// bundle's metadata.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/qairt_encoding.h"

namespace triga::qairt {

// What the host writes to a tensor, or reads from it. Shapes may have further dimensions of 1.
enum class Role {
  kTokenIds,    // [rows] of int32
  kEmbeddings,  // [rows, hidden]
  kHidden,      // from one shard to the next
  kMask,        // additive: [rows, context], or an encoder's [patches, patches] that hides nothing
  kCos,         // [rows or patches, pairs]
  kSin,         // likewise
  kKey,         // [heads, 1, head size, tokens]: those past as an input, and the new ones as an output
  kValue,       // [heads, 1, tokens, head size]
  kLogits,      // [rows, vocabulary]
  kMediaMask,   // [rows]: 1 where the token is an image's
  kDeepRows,    // [n, hidden]: what a layer adds to an image's tokens, which take its rows in order
  kPixels,      // [patches, 3 * frames * patch * patch]
  kWindowMask,  // additive: [patches, patches]
  kFeatures,    // [tokens, hidden]
};

struct TensorSpec {
  std::string name;  // as the binary has it
  std::vector<size_t> shape;
  Encoding encoding;
  Role role = Role::kHidden;
  size_t layer = 0;  // of keys, values and deep rows

  size_t values() const;
  size_t bytes() const { return values() * encoding.bytes(); }
  bool operator==(const TensorSpec&) const = default;
};

struct GraphSpec {
  std::string name;                 // a binary that has only one graph ignores it
  std::vector<TensorSpec> inputs;   // in the metadata's order
  std::vector<TensorSpec> outputs;  // likewise
};

struct Binary {
  std::filesystem::path file;
  std::vector<GraphSpec> graphs;
};

// What a bundle says of the NPU that it was built for. A number that it does not give is 0.
struct HtpSettings {
  unsigned architecture = 0;  // such as 73, for v73
  unsigned soc_model = 0;
  std::string chipset;  // its name, if given
  size_t cores = 0;
  std::string perf_profile;                     // as written, or empty
  std::optional<uint32_t> rpc_control_latency;  // in microseconds
};

}  // namespace triga::qairt
