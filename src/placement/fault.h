// What checking a device on a model found.
#pragma once

#include <string>
#include <vector>

namespace triga {

struct Fault {
  enum class Kind { kWrongResult, kCrash, kHang, kError };
  enum class Condition {
    kAlways,
    kShape,     // only for some numbers of rows, or some sizes of the op
    kFusion,    // only when it runs together with what follows or precedes it
    kHostCopy,  // only when the host reads its result
    kValues,    // only for some inputs, such as very large ones
  };

  Kind kind = Kind::kWrongResult;
  std::string op;
  std::string node;  // the first that shows it
  Condition condition = Condition::kAlways;
  std::string detail;                    // the condition in words, such as "with 2 rows or more"
  double error = 0;                      // relative to the reference's result; 0 unless it is a wrong result
  double tolerance = 0;                  // likewise
  std::vector<std::string> quarantined;  // the nodes that stay on the CPU because of it
  std::string case_file;                 // to send to the vendor; empty if none was written

  bool operator==(const Fault&) const = default;
};

struct ModelCheck {
  enum class Depth { kShort, kFull };

  Depth depth = Depth::kShort;
  std::vector<Fault> faults;
  // Why the device cannot be trusted with any of this model, even around its faults. Empty if it can.
  std::string unusable;
  size_t rows = 512;  // of the longest step that was tried

  bool operator==(const ModelCheck&) const = default;
};

}  // namespace triga
