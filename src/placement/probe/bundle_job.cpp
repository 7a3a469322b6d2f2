#include "placement/probe/bundle_job.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "devices/qairt/htp_settings.h"
#include "devices/qairt/loaded_runtime.h"
#include "platform/utf8_path.h"

namespace triga::qairt {
namespace {

// As bytes, since a file's name need not be UTF-8.
Json write_path(const std::filesystem::path& path) {
  const std::string text = to_utf8(path);
  return std::vector<uint8_t>(text.begin(), text.end());
}

std::filesystem::path read_path(const Json& path) {
  const auto bytes = path.get<std::vector<uint8_t>>();
  return path_from_utf8(std::string(bytes.begin(), bytes.end()));
}

template <class Items, class Write>
Json write_each(const Items& items, Write write) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(write(item));
  return list;
}

template <class Read>
auto read_each(const Json& list, Read read) {
  std::vector<decltype(read(list))> items;
  for (const Json& item : list) items.push_back(read(item));
  return items;
}

// The runtime needs no more of it.
Json write_tensor_spec(const TensorSpec& tensor) {
  return {{"name", tensor.name}, {"shape", tensor.shape}, {"element", name(tensor.encoding.element)}};
}

TensorSpec read_tensor_spec(const Json& tensor) {
  return {tensor.at("name").get<std::string>(),
          tensor.at("shape").get<std::vector<size_t>>(),
          {parse_element(tensor.at("element").get<std::string>()).value()}};
}

Json write_graph_spec(const GraphSpec& graph) {
  return {{"name", graph.name},
          {"inputs", write_each(graph.inputs, write_tensor_spec)},
          {"outputs", write_each(graph.outputs, write_tensor_spec)}};
}

GraphSpec read_graph_spec(const Json& graph) {
  return {graph.at("name").get<std::string>(), read_each(graph.at("inputs"), read_tensor_spec),
          read_each(graph.at("outputs"), read_tensor_spec)};
}

Json write_binary(const Binary& binary) {
  return {{"file", write_path(binary.file)}, {"graphs", write_each(binary.graphs, write_graph_spec)}};
}

Binary read_binary(const Json& binary) {
  return {read_path(binary.at("file")), read_each(binary.at("graphs"), read_graph_spec)};
}

RuntimeFiles read_runtime_files(const Json& job) {
  return {.origin = job.at("origin").get<std::string>(),
          .htp = read_path(job.at("htp")),
          .skel_folders = read_each(job.at("skel_folders"), read_path),
          .onnxruntime = read_path(job.at("onnxruntime")),
          .provider = read_path(job.at("provider")),
          .why_incomplete = job.at("why_incomplete").get<std::string>()};
}

LoadOptions read_load_options(const Json& job) {
  LoadOptions options{.settings = {job.at("architecture").get<unsigned>(),
                                   job.at("soc_model").get<unsigned>(), job.at("chipset").get<std::string>()},
                      .power_mode = parse_power_mode(job.at("power_mode").get<std::string>()).value()};
  if (const Json* latency = find_member(job, "rpc_control_latency"))
    options.settings.rpc_control_latency = latency->get<uint32_t>();
  return options;
}

// An NPU may run what was built for an earlier one, so the loader has the last word on that.
void check_chipset(const Binary& binary, const HtpSettings& settings, std::optional<unsigned> ours) {
  if (!ours || settings.architecture <= *ours) return;
  fail(ErrorKind::kUnsupported,
       "{} is for another chipset: it was built for {}, and this NPU is Hexagon v{}. Get the bundle that is "
       "for "
       "this one.",
       to_utf8(binary.file), describe_chipset(settings), *ours);
}

// For the end of a message.
std::string both_chipsets(const HtpSettings& settings, const Provider& provider,
                          std::optional<unsigned> ours) {
  const std::string theirs = describe_chipset(settings);
  std::string text = theirs.empty() ? "the bundle names no chipset" : "it was built for " + theirs;
  if (ours) return fmt::format("{}, and this NPU is Hexagon v{}", text, *ours);
  return provider.is_simulator() ? text + ", and this is the simulator, which loads no shared weights" : text;
}

}  // namespace

Json describe_bundle_job(const RuntimeFiles& runtime, const std::vector<Binary>& binaries,
                         const LoadOptions& options) {
  const HtpSettings& settings = options.settings;
  Json job = {{"job", "bundle"},
              {"origin", runtime.origin},
              {"htp", write_path(runtime.htp)},
              {"skel_folders", write_each(runtime.skel_folders, write_path)},
              {"onnxruntime", write_path(runtime.onnxruntime)},
              {"provider", write_path(runtime.provider)},
              {"why_incomplete", runtime.why_incomplete},
              {"binaries", write_each(binaries, write_binary)},
              {"architecture", settings.architecture},
              {"soc_model", settings.soc_model},
              {"chipset", settings.chipset},
              {"power_mode", name(options.power_mode)}};
  if (settings.rpc_control_latency) job["rpc_control_latency"] = *settings.rpc_control_latency;
  return job;
}

std::vector<GraphNames> try_in_child(const RuntimeFiles& runtime, const std::vector<Binary>& binaries,
                                     const LoadOptions& options) {
  std::vector<GraphNames> graph_names;
  std::string doing =
      fmt::format("started from {}, in {}", runtime.origin, to_utf8(runtime.htp.parent_path()));
  const Binary* binary = &binaries.at(0);
  const auto follow = [&](const Json& message) {
    if (const Json* index = find_member(message, "binary")) {
      binary = &binaries.at(index->get<size_t>());
      doing = "loaded " + to_utf8(binary->file);
    }
    if (const Json* index = find_member(message, "graph")) {
      doing = fmt::format("ran the graph {} of {}", quote(binary->graphs.at(index->get<size_t>()).name),
                          to_utf8(binary->file));
    }
    if (const Json* names = find_member(message, "graph_names"))
      graph_names.push_back(names->get<GraphNames>());
    if (message.contains("unloading"))
      doing = "unloaded the binaries of " + to_utf8(binary->file.parent_path());
  };
  const ProbeOutcome outcome = run_probe(describe_bundle_job(runtime, binaries, options), follow);
  if (outcome.end != ProbeOutcome::End::kDone) {
    fail(ErrorKind::kDevice, "the QAIRT runtime {} while it {}: {}",
         outcome.end == ProbeOutcome::End::kHung ? "hung" : "crashed", doing, outcome.detail);
  }
  return graph_names;
}

void run_bundle_job(const Json& job, const ProbeMessenger& send) {
  const RuntimeFiles runtime = read_runtime_files(job);
  const std::vector<Binary> binaries = read_each(job.at("binaries"), read_binary);
  const LoadOptions options = read_load_options(job);
  Provider& provider = load_runtime(runtime).provider;
  // Only now: FastRPC may read ADSP_LIBRARY_PATH as it starts.
  const std::optional<unsigned> architecture = npu_architecture();
  check_chipset(binaries.at(0), options.settings, architecture);

  // All stay, as they will in the parent.
  std::vector<std::unique_ptr<LoadedBinary>> loaded;
  for (const Binary& binary : binaries) {
    send({{"binary", loaded.size()}});
    try {
      TriedBinary tried = provider.try_out(binary, options, [&](size_t graph) { send({{"graph", graph}}); });
      loaded.push_back(std::move(tried.loaded));
      send({{"graph_names", tried.graph_names}});
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnsupported) throw;
      fail(error.kind(), "{} ({})", error.what(), both_chipsets(options.settings, provider, architecture));
    }
  }
  send({{"unloading", true}});
}

}  // namespace triga::qairt
