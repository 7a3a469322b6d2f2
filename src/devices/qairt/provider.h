// What libtriga_qairt exports. As with devices/plugin_abi.h, it is C++ beyond the first two fields of its
// entry.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "devices/qairt/npu.h"
#include "triga/log.h"

namespace triga::qairt {

// Goes up with every change to this file, or to a type that it uses.
inline constexpr uint32_t kProviderAbi = 1;
inline constexpr const char* kProviderEntry = "triga_qairt_plugin";

struct LoadOptions {
  HtpSettings settings;
  PowerMode power_mode = PowerMode::kBurst;
};

// Its memory is given back when it is destroyed.
class LoadedBinary {
 public:
  virtual ~LoadedBinary() = default;

  virtual std::unique_ptr<BoundGraph> bind(size_t graph, std::span<std::byte* const> inputs,
                                           std::span<std::byte* const> outputs) = 0;
};

// Those of a binary, as it spells them. Whoever loads it must know even those that are not asked for: see
// ort/sessions.h.
using GraphNames = std::vector<std::string>;

struct TriedBinary {
  std::unique_ptr<LoadedBinary> loaded;
  GraphNames graph_names;
};

// ONNX Runtime's way into QNN. Safe on any thread. Its errors name the binary's file.
class Provider {
 public:
  virtual ~Provider() = default;

  virtual bool is_simulator() const = 0;
  virtual std::string version() const = 0;  // of ONNX Runtime

  // Loads it, runs each graph once and compares it with its spec. A binary or a spec that is wrong can end
  // the process. `on_run` is told of each graph before it runs.
  virtual TriedBinary try_out(const Binary& binary, const LoadOptions& options,
                              const std::function<void(size_t graph)>& on_run) = 0;
  // For a binary that has passed.
  virtual std::unique_ptr<LoadedBinary> load(const Binary& binary, const GraphNames& graph_names,
                                             const LoadOptions& options) = 0;
};

struct ProviderHost {
  void (*log)(LogLevel level, std::string_view message);
  std::filesystem::path onnxruntime;
  std::filesystem::path provider;
  std::filesystem::path htp;
};

struct ProviderPlugin {
  uint32_t abi;
  const char* version;  // of Triga
  // Loads QNN's HTP library, for good. The simulator greets on standard output, and only a plug-in may touch
  // that.
  void (*load_quietly)(const std::filesystem::path& htp);
  // It succeeds once for a process, and the result is never destroyed.
  Provider& (*open)(const ProviderHost& host);
};

using ProviderEntry = const ProviderPlugin*();

}  // namespace triga::qairt
