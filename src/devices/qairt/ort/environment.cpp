#include "devices/qairt/ort/environment.h"

#include <unordered_map>

#include "base/error.h"
#include "devices/qairt/ort/transcript.h"
#include "devices/qairt/ort/wrapper.h"
#include "platform/dynamic_library.h"
#include "platform/utf8_path.h"

namespace triga::qairt::ort {
namespace {

constexpr const char* kProviderName = "QNNExecutionProvider";

// The provider may list no NPU on a board, as ONNX Runtime does not discover one on every system. But QNN has
// its simulator for this processor alone.
#ifdef __x86_64__
constexpr bool kMayBeSimulator = true;
#else
constexpr bool kMayBeSimulator = false;
#endif

// Gives its version.
std::string load_onnxruntime(const std::filesystem::path& file) {
  set_env("ORT_DISABLE_TELEMETRY", "1");
  auto* get_base = DynamicLibrary(file).find<const OrtApiBase*()>("OrtGetApiBase");
  if (get_base == nullptr) fail(ErrorKind::kInvalidFile, "{} is not ONNX Runtime", to_utf8(file));
  std::string version = get_base()->GetVersionString();
  const OrtApi* api = get_base()->GetApi(ORT_API_VERSION);
  if (api == nullptr) {
    fail(ErrorKind::kUnsupported, "{} is ONNX Runtime {}, and Triga needs 1.{} or later", to_utf8(file),
         version, ORT_API_VERSION);
  }
  Ort::InitApi(api);
  return version;
}

Ort::ConstEpDevice best_device(const Ort::Env& env) {
  Ort::ConstEpDevice best{nullptr};
  for (const Ort::ConstEpDevice& device : env.GetEpDevices()) {
    if (std::string_view(device.EpName()) != kProviderName) continue;
    if (best == nullptr || device.Device().Type() == OrtHardwareDeviceType_NPU) best = device;
  }
  return best;
}

}  // namespace

Environment::Environment(const ProviderHost& host)
    : htp_(to_utf8(host.htp)), version_(load_onnxruntime(host.onnxruntime)) {
  const Transcript transcript;
  try {
    env_ = Ort::Env(ORT_LOGGING_LEVEL_WARNING, "triga", forward_log, nullptr);
    env_.DisableTelemetryEvents();
    env_.RegisterExecutionProviderLibrary(kProviderName, host.provider.native());
    device_ = best_device(env_);
  } catch (const Ort::Exception& failure) {
    fail(ErrorKind::kDevice, "ONNX Runtime {} cannot use {}: {}", version_, to_utf8(host.provider),
         failure.what());
  }
  if (device_ == nullptr) fail(ErrorKind::kDevice, "{} finds no NPU", to_utf8(host.provider));
  is_simulator_ = kMayBeSimulator && device_.Device().Type() != OrtHardwareDeviceType_NPU;
}

Ort::Session Environment::make_session(const SessionRequest& request) {
  const HtpSettings& settings = request.options.settings;
  std::unordered_map<std::string, std::string> provider_options = {
      {"backend_path", htp_},
      {"offload_graph_io_quantization", "0"},
      {"htp_performance_mode", std::string(name(request.options.power_mode))},
      // It would refuse any runtime that is older than the one it was built with. The host has checked.
      {"skip_qnn_version_check", "1"},
  };
  if (settings.rpc_control_latency)
    provider_options["rpc_control_latency"] = std::to_string(*settings.rpc_control_latency);
  // These say what to simulate. A board knows what it is.
  if (is_simulator_ && settings.architecture != 0)
    provider_options["htp_arch"] = std::to_string(settings.architecture);
  if (is_simulator_ && settings.soc_model != 0)
    provider_options["soc_model"] = std::to_string(settings.soc_model);

  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1).SetInterOpNumThreads(1);  // the caller's, and so no pool
  options.SetGraphOptimizationLevel(ORT_DISABLE_ALL).DisableCpuMemArena().DisableMemPattern();
  options.SetLogSeverityLevel(request.verbose ? ORT_LOGGING_LEVEL_VERBOSE : ORT_LOGGING_LEVEL_WARNING);
  options.AddConfigEntry("session.disable_cpu_ep_fallback", "1");
  // Where the wrapper would lie if it were a file. The binary is sought beside it.
  options.AddConfigEntry("ep.context_file_path",
                         to_utf8(request.file.parent_path() / "wrapper.onnx").c_str());
  if (request.sharing != Sharing::kNone) options.AddConfigEntry("ep.share_ep_contexts", "1");
  if (request.sharing == Sharing::kLastShared) options.AddConfigEntry("ep.stop_share_ep_contexts", "1");
  options.AppendExecutionProvider_V2(env_, {device_}, provider_options);

  const std::string wrapper = make_wrapper(request.graph, to_utf8(request.file.filename()));
  return {env_, wrapper.data(), wrapper.size(), options};
}

}  // namespace triga::qairt::ort
