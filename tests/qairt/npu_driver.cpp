// Drives qairt::open_npu with no model around it. It reads a JSON array of steps, and prints one with a
// result for each. The log goes to stderr. test_runtime.py has the steps' forms. Tensors are of uint8.
#include <filesystem>
#include <fstream>
#include <future>
#include <iostream>
#include <map>
#include <mutex>

#include <nlohmann/json.hpp>
#include <unistd.h>

#include "base/error.h"
#include "base/json.h"
#include "base/stopwatch.h"
#include "devices/qairt/runtime_path.h"
#include "placement/probe/bundle_note.h"
#include "placement/probe/bundle_trial.h"
#include "platform/files.h"
#include "triga/log.h"

namespace triga::qairt {
namespace {

std::vector<TensorSpec> read_tensors(const Json& sizes) {
  std::vector<TensorSpec> tensors;
  for (const auto& [tensor, size] : sizes.items())
    tensors.push_back({tensor, {1, size.get<size_t>()}, {Element::kUint8}});
  return tensors;
}

NpuRequest read_request(const Json& step) {
  NpuRequest request{.settings = {step.value("architecture", 0U), step.value("soc_model", 0U), "",
                                  step.value("cores", size_t{0}), step.value("perf_profile", "")},
                     .power_mode = parse_power_mode(step.value("power_mode", ""))};
  if (step.contains("latency")) request.settings.rpc_control_latency = step["latency"].get<uint32_t>();
  for (const Json& given : step.at("binaries")) {
    Binary& binary = request.binaries.emplace_back(Binary{given.at("file").get<std::string>()});
    for (const Json& graph : given.at("graphs")) {
      binary.graphs.push_back({graph.at("name").get<std::string>(), read_tensors(graph.at("inputs")),
                               read_tensors(graph.at("outputs"))});
    }
  }
  return request;
}

// Each is filled with its number.
struct FilledTensors {
  FilledTensors(const std::vector<TensorSpec>& specs, const Json& numbers) {
    for (const TensorSpec& spec : specs) {
      auto& bytes = memory.emplace_back(spec.bytes(), static_cast<std::byte>(numbers.value(spec.name, 0)));
      addresses.push_back(bytes.data());
    }
  }

  std::vector<std::vector<std::byte>> memory;
  std::vector<std::byte*> addresses;
};

Json describe_process() {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return {{"resident", pages * static_cast<size_t>(getpagesize())},
          {"threads", std::distance(std::filesystem::directory_iterator("/proc/self/task"), {})},
          {"adsp", get_env("ADSP_LIBRARY_PATH").value_or("")}};
}

class Driver {
 public:
  Json take_steps(const Json& steps) {
    Json results = Json::array();
    for (const Json& step : steps) {
      try {
        results.push_back(take(step));
      } catch (const Error& error) {
        results.push_back({{"error", error.what()}});
      }
    }
    return results;
  }

 private:
  struct Opened {
    NpuRequest request;
    std::unique_ptr<Npu> npu;
  };

  Json take(const Json& step) {
    if (step.contains("path")) return set_runtime_path(step["path"].get<std::string>());
    if (step.contains("open")) return open(slot(step["open"]), step);
    if (step.contains("run")) return run(slot(step["run"]), step);
    if (step.contains("at_once")) return at_once(step["at_once"]);
    if (step.contains("close")) slot(step["close"]).npu.reset();
    return describe_process();
  }

  Opened& slot(const Json& name) {
    const std::lock_guard lock(mutex_);
    return opened_[name.get<std::string>()];
  }

  static Json open(Opened& opened, const Json& step) {
    opened.request = read_request(step);
    const std::filesystem::path store = get_env("TRIGA_HOME").value();
    const NpuRequest& request = opened.request;
    if (step.contains("untried")) {
      BundleNote(store / "devices", choose_runtime(store), request.binaries, request.settings)
          .write(std::vector<GraphNames>(request.binaries.size()));
    }
    opened.npu = open_npu(request, store / "devices");
    const DeviceInfo& info = opened.npu->info();
    return {{"id", info.id}, {"software", info.software}, {"power_mode", name(info.power_mode.value())}};
  }

  static Json run(const Opened& opened, const Json& step) {
    if (!opened.npu) fail(ErrorKind::kInvalidArgument, "it is not open");
    const size_t binary = step.value("binary", size_t{0});
    const size_t graph = step.value("graph", size_t{0});
    const GraphSpec& spec = opened.request.binaries.at(binary).graphs.at(graph);
    const FilledTensors inputs(spec.inputs, step.at("inputs"));
    const FilledTensors outputs(spec.outputs, Json::object());
    const auto bound = opened.npu->bind(binary, graph, inputs.addresses, outputs.addresses);
    const Stopwatch watch;
    for (int left = step.value("times", 1); left > 0; --left) bound->run();
    return {{"output", outputs.memory[0].back()}, {"seconds", watch.seconds()}};
  }

  Json at_once(const Json& lists) {
    std::vector<std::future<Json>> threads;
    for (const Json& steps : lists)
      threads.push_back(std::async(std::launch::async, [&] { return take_steps(steps); }));
    Json results = Json::array();
    for (auto& thread : threads) results.push_back(thread.get());
    return results;
  }

  std::mutex mutex_;
  std::map<std::string, Opened> opened_;
};

}  // namespace
}  // namespace triga::qairt

int main() {
  using triga::LogLevel;
  triga::set_log_sink(
      [](LogLevel level, std::string_view message) {
        const char* lesser = level == LogLevel::kInfo ? "info" : "debug";
        std::cerr << (level >= LogLevel::kWarning ? "warning" : lesser) << ": " << message << '\n';
      },
      LogLevel::kDebug);
  const triga::Json steps = triga::parse_json(triga::read_standard_input(triga::kMaxJsonBytes), "the steps");
  std::cout << triga::dump_json(triga::qairt::Driver().take_steps(steps)) << '\n';
}
