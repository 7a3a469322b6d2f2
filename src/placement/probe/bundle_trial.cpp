#include "placement/probe/bundle_trial.h"

#include "base/log.h"
#include "base/stopwatch.h"
#include "devices/qairt/htp_settings.h"
#include "devices/qairt/loaded_runtime.h"
#include "placement/probe/bundle_job.h"
#include "placement/probe/bundle_note.h"
#include "platform/utf8_path.h"

namespace triga::qairt {
namespace {

DeviceInfo describe_npu(const LoadedRuntime& runtime, PowerMode power_mode) {
  const bool is_simulator = runtime.provider.is_simulator();
  return {.id = std::string(is_simulator ? kSimulatorId : kNpuId),
          .kind = "npu",
          .description = is_simulator ? "Qualcomm's HTP simulator, on the CPU" : "Hexagon NPU",
          .software = is_simulator,
          .driver = "QNN C API " + runtime.api_version,
          .library = "ONNX Runtime " + runtime.provider.version(),
          .power_mode = power_mode};
}

class LoadedNpu final : public Npu {
 public:
  LoadedNpu(const LoadedRuntime& runtime, const std::vector<Binary>& binaries,
            const std::vector<GraphNames>& graph_names, const LoadOptions& options)
      : info_(describe_npu(runtime, options.power_mode)) {
    log_info("{}: {}, with {} through {}", info_.id, info_.description, info_.driver, info_.library);
    for (size_t index = 0; index < binaries.size(); ++index)
      binaries_.push_back(runtime.provider.load(binaries[index], graph_names.at(index), options));
  }

  const DeviceInfo& info() const override { return info_; }

  std::unique_ptr<BoundGraph> bind(size_t binary, size_t graph, std::span<std::byte* const> inputs,
                                   std::span<std::byte* const> outputs) override {
    return binaries_.at(binary)->bind(graph, inputs, outputs);
  }

 private:
  DeviceInfo info_;
  std::vector<std::unique_ptr<LoadedBinary>> binaries_;
};

}  // namespace

std::unique_ptr<Npu> open_npu(const NpuRequest& request, const std::filesystem::path& profile_folder) {
  const RuntimeFiles runtime = choose_runtime(profile_folder.parent_path());
  log_info("QAIRT runtime from {}: host libraries in {}", runtime.origin, to_utf8(runtime.htp.parent_path()));
  log_debug("ONNX Runtime is \"{}\", and its QNN provider \"{}\"", to_utf8(runtime.onnxruntime),
            to_utf8(runtime.provider));
  const LoadOptions options{request.settings, choose_power_mode(request.power_mode, request.settings)};
  report_cores(request.settings);

  const BundleNote note(profile_folder, runtime, request.binaries, request.settings);
  std::optional<std::vector<GraphNames>> graph_names = note.read();
  if (!graph_names) {
    log_info("this bundle is new to this runtime, so a child process tries it first");
    const Stopwatch watch;
    graph_names = try_in_child(runtime, request.binaries, options);
    log_debug("the trial took {:.3f} s", watch.seconds());
    note.write(*graph_names);
  }
  return std::make_unique<LoadedNpu>(load_runtime(runtime), request.binaries, *graph_names, options);
}

}  // namespace triga::qairt
