// The entry of libtriga_qairt.
#include "base/log.h"
#include "devices/qairt/ort/graph_trial.h"
#include "devices/qairt/ort/sessions.h"
#include "platform/dynamic_library.h"
#include "platform/printed_line.h"

namespace triga::qairt::ort {
namespace {

class QnnProvider final : public Provider {
 public:
  explicit QnnProvider(const ProviderHost& host) : environment_(host) {}

  bool is_simulator() const override { return environment_.is_simulator(); }
  std::string version() const override { return environment_.version(); }

  TriedBinary try_out(const Binary& binary, const LoadOptions& options,
                      const std::function<void(size_t graph)>& on_run) override {
    auto sessions = std::make_unique<BinarySessions>(environment_, binary, options, nullptr);
    for (size_t graph = 0; graph < binary.graphs.size(); ++graph) {
      on_run(graph);
      try_graph(*sessions, binary, graph);
    }
    GraphNames graph_names = sessions->graph_names();
    return {std::move(sessions), std::move(graph_names)};
  }

  std::unique_ptr<LoadedBinary> load(const Binary& binary, const GraphNames& graph_names,
                                     const LoadOptions& options) override {
    return std::make_unique<BinarySessions>(environment_, binary, options, &graph_names);
  }

 private:
  Environment environment_;
};

void load_quietly(const std::filesystem::path& htp) {
  drop_printed_line("# LIBNATIVE:", [&] { const DynamicLibrary library(htp); });
}

// Never destroyed: a model in a static variable may outlive every other.
Provider& open_provider(const ProviderHost& host) {
  set_log_sink(host.log, LogLevel::kDebug);
  static auto* const provider = new QnnProvider(host);
  return *provider;
}

}  // namespace
}  // namespace triga::qairt::ort

#ifdef _WIN32
#define TRIGA_PLUGIN_ENTRY __declspec(dllexport)
#else
#define TRIGA_PLUGIN_ENTRY __attribute__((visibility("default")))
#endif

extern "C" TRIGA_PLUGIN_ENTRY const triga::qairt::ProviderPlugin* triga_qairt_plugin() {
  static constexpr triga::qairt::ProviderPlugin kPlugin{triga::qairt::kProviderAbi, TRIGA_VERSION,
                                                        triga::qairt::ort::load_quietly,
                                                        triga::qairt::ort::open_provider};
  return &kPlugin;
}
