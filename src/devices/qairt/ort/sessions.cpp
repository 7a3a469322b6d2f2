#include "devices/qairt/ort/sessions.h"

#include <algorithm>
#include <mutex>
#include <sstream>

#include "base/error.h"
#include "base/spelling.h"
#include "devices/qairt/ort/transcript.h"
#include "devices/qairt/ort/wrapper.h"
#include "platform/utf8_path.h"

namespace triga::qairt::ort {
namespace {

std::mutex provider_mutex;

constexpr std::string_view kNoSuchGraph = "not exists in table";

// Most metadata does not name the graphs. Some exports call them "token_ar1_cl4096_1_of_2" and
// "prompt_ar128_...", and others leave out the first word.
std::string other_spelling(const std::string& graph) {
  if (graph.starts_with("prompt_ar") || graph.starts_with("token_ar"))
    return graph.substr(graph.find('_') + 1);
  if (graph.starts_with("ar1_")) return "token_" + graph;
  return graph.starts_with("ar") ? "prompt_" + graph : graph;
}

bool have_one_form(const std::vector<TensorSpec>& some, const std::vector<TensorSpec>& others) {
  return std::ranges::equal(some, others, [](const TensorSpec& a, const TensorSpec& b) {
    return a.name == b.name && a.bytes() == b.bytes();
  });
}

bool says(std::string_view message, std::string_view words) { return message.find(words) != message.npos; }

[[noreturn]] void refuse_load(const Binary& binary, const GraphSpec& graph, std::string_view why) {
  const std::string file = to_utf8(binary.file);
  if (says(why, "Failed to get context binary info") || says(why, "Empty cache file")) {
    fail(ErrorKind::kInvalidFile,
         "{} is cut off or damaged, or is no context binary that this QAIRT runtime reads: {}", file, why);
  }
  if (says(why, kNoSuchGraph) || says(why, "ep_cache_context does not exist")) {
    fail(ErrorKind::kInvalidFile,
         "{} has no graph named {}, which the bundle's metadata implies. If its model_files are keyed by "
         "shard, that name was assumed: key them by the graphs' own names",
         file, quote(graph.name));
  }
  if (says(why, "Failed to create device") || says(why, "Failed to create context from binary") ||
      says(why, "contextCreateFromBinary failed")) {
    fail(ErrorKind::kUnsupported,
         "the NPU refuses {}. It may be for another chipset or a newer runtime, or not fit in memory: {}",
         file, why);
  }
  if (says(why, "Failed to setup QNN")) {
    fail(ErrorKind::kInvalidFile, "{} does not have the tensors that the bundle's metadata lists: {}", file,
         why);
  }
  fail(ErrorKind::kDevice, "cannot load {}: {}", file, why);
}

// The status is often only the last of a chain of failures.
std::string_view reason(const Ort::Exception& failure, const Transcript& transcript) {
  return transcript.first_error().empty() ? trim(failure.what()) : transcript.first_error();
}

class SessionTensors {
 public:
  SessionTensors(const std::vector<TensorSpec>& specs, std::span<std::byte* const> memory) {
    TRIGA_CHECK(memory.size() == specs.size());
    const auto place = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
    for (size_t index = 0; index < specs.size(); ++index) {
      const TensorSpec& spec = specs[index];
      const std::vector<int64_t> shape(spec.shape.begin(), spec.shape.end());
      names.push_back(spec.name.c_str());
      values.push_back(Ort::Value::CreateTensor(place, memory[index], spec.bytes(), shape.data(),
                                                shape.size(), onnx_type(spec.encoding.element)));
    }
  }

  std::vector<const char*> names;
  std::vector<Ort::Value> values;
};

class SessionGraph final : public BoundGraph {
 public:
  SessionGraph(Ort::Session& session, const std::filesystem::path& file, SessionTensors inputs,
               SessionTensors outputs)
      : session_(session), file_(file), inputs_(std::move(inputs)), outputs_(std::move(outputs)) {}

  void run() override {
    try {
      session_.Run(Ort::RunOptions(nullptr), inputs_.names.data(), inputs_.values.data(),
                   inputs_.values.size(), outputs_.names.data(), outputs_.values.data(),
                   outputs_.values.size());
    } catch (const Ort::Exception& failure) {
      // What comes before is the generated name of the wrapper's node.
      constexpr std::string_view kStart = "Status Message: ";
      const std::string_view message = trim(failure.what());
      const size_t start = message.find(kStart);
      fail(ErrorKind::kDevice, "the NPU failed to run {}: {}", to_utf8(file_),
           start == message.npos ? message : message.substr(start + kStart.size()));
    }
  }

 private:
  Ort::Session& session_;
  const std::filesystem::path& file_;
  SessionTensors inputs_;
  SessionTensors outputs_;
};

}  // namespace

BinarySessions::BinarySessions(Environment& environment, const Binary& binary, const LoadOptions& options,
                               const GraphNames* names)
    : environment_(environment), binary_{binary.file}, options_(options), is_trial_(names == nullptr) {
  TRIGA_CHECK(!binary.graphs.empty());
  for (const GraphSpec& graph : binary.graphs) {
    const auto earlier = std::ranges::find(binary_.graphs, graph.name, &GraphSpec::name);
    session_of_.push_back(static_cast<size_t>(earlier - binary_.graphs.begin()));
    if (earlier == binary_.graphs.end()) binary_.graphs.push_back(graph);
    const GraphSpec& first = binary_.graphs[session_of_.back()];
    if (!have_one_form(first.inputs, graph.inputs) || !have_one_form(first.outputs, graph.outputs)) {
      fail(ErrorKind::kInvalidFile, "the bundle's metadata gives the graph {} of {} in two forms",
           quote(graph.name), to_utf8(binary.file));
    }
  }
  std::error_code failure;
  file_ = canonical(binary.file, failure);
  if (failure) fail(ErrorKind::kNotFound, "cannot open {}: {}", to_utf8(binary.file), failure.message());
  no_file_ = file_ / "none";  // a file is no folder
  if (names != nullptr) adopt(*names);

  const std::lock_guard lock(provider_mutex);
  try {
    load();
  } catch (...) {
    empty_table();
    release();
    throw;
  }
}

BinarySessions::~BinarySessions() {
  const std::lock_guard lock(provider_mutex);
  release();
}

std::unique_ptr<BoundGraph> BinarySessions::bind(size_t graph, std::span<std::byte* const> inputs,
                                                 std::span<std::byte* const> outputs) {
  const GraphSpec& spec = binary_.graphs[session_of_.at(graph)];
  try {
    return std::make_unique<SessionGraph>(sessions_[session_of_[graph]], binary_.file,
                                          SessionTensors(spec.inputs, inputs),
                                          SessionTensors(spec.outputs, outputs));
  } catch (const Ort::Exception& failure) {
    fail(ErrorKind::kDevice, "cannot bind the tensors of {}: {}", to_utf8(binary_.file), failure.what());
  }
}

GraphNames BinarySessions::graph_names() const {
  GraphNames names;
  for (const GraphSpec& graph : binary_.graphs) names.push_back(graph.name);
  names.insert(names.end(), other_graphs_.begin(), other_graphs_.end());
  return names;
}

void BinarySessions::adopt(const GraphNames& names) {
  other_graphs_ = names;
  for (GraphSpec& graph : binary_.graphs) {
    if (std::erase(other_graphs_, graph.name) != 0) continue;
    if (std::erase(other_graphs_, other_spelling(graph.name)) != 0) graph.name = other_spelling(graph.name);
  }
}

void BinarySessions::load() {
  empty_table();  // of what another user of the provider may have left under our names
  const std::optional<size_t> count = load_first_graph();
  if (binary_.graphs.size() == 1) return;
  if (is_trial_ && count != binary_.graphs.size()) {
    release();
    other_graphs_ = list_other_graphs();
    empty_table();
    load_first_graph();
  }
  for (const std::string& name : other_graphs_) discard(name);
  for (const GraphSpec& graph : std::span(binary_.graphs).subspan(1)) take_graph(graph);
}

std::optional<size_t> BinarySessions::load_first_graph() {
  const Sharing sharing = binary_.graphs.size() > 1 ? Sharing::kShared : Sharing::kNone;
  const GraphSpec asked = binary_.graphs[0];
  for (bool may_respell = is_trial_ && other_spelling(asked.name) != asked.name;; may_respell = false) {
    const Transcript transcript;
    try {
      sessions_.push_back(
          environment_.make_session({file_, binary_.graphs[0], options_, sharing, is_trial_}));
      const auto counts = transcript.after("Graph count from QNN context: ");
      return counts.empty() ? std::nullopt : parse_unsigned(counts[0]);
    } catch (const Ort::Exception& failure) {
      if (!may_respell || !says(failure.what(), kNoSuchGraph))
        refuse_load(binary_, asked, reason(failure, transcript));
    }
    for (GraphSpec& graph : binary_.graphs) graph.name = other_spelling(graph.name);
  }
}

void BinarySessions::take_graph(const GraphSpec& graph) {
  const Transcript transcript;
  const Sharing sharing = &graph == &binary_.graphs.back() ? Sharing::kLastShared : Sharing::kShared;
  try {
    sessions_.push_back(environment_.make_session({no_file_, graph, options_, sharing, is_trial_}));
  } catch (const Ort::Exception& failure) {
    refuse_load(binary_, graph, reason(failure, transcript));
  }
}

// The provider names them nowhere but in its complaint about a second load, while they are still in the
// table.
GraphNames BinarySessions::list_other_graphs() {
  constexpr std::string_view kComplaint = "Duplicate graph names detect across sessions: ";
  const Transcript transcript;
  GraphNames names;
  try {
    environment_.make_session({file_, binary_.graphs[0], options_, Sharing::kShared});
  } catch (const Ort::Exception& failure) {
    const std::string message = failure.what();
    if (!says(message, kComplaint)) refuse_load(binary_, binary_.graphs[0], reason(failure, transcript));
    std::istringstream words(message.substr(message.find(kComplaint) + kComplaint.size()));
    for (std::string name; words >> name;) {
      if (std::ranges::count(binary_.graphs, name, &GraphSpec::name) == 0) names.push_back(name);
    }
  }
  return names;
}

// The provider takes the graph out of the table, and then refuses a tensor of unknown size before it looks at
// the graph. Tensors that merely have the wrong names can end the process.
void BinarySessions::discard(const std::string& graph) noexcept {
  const Transcript transcript;
  const GraphSpec unusable{graph, {{.name = "input", .shape = {0}}}, {{.name = "output", .shape = {0}}}};
  try {
    environment_.make_session({no_file_, unusable, options_, Sharing::kShared});
  } catch (const Ort::Exception&) {
    return;  // as it does, too, if the graph was not there
  }
}

void BinarySessions::empty_table() noexcept {
  if (binary_.graphs.size() == 1) return;
  for (const GraphSpec& graph : binary_.graphs) discard(graph.name);
  for (const std::string& name : other_graphs_) discard(name);
}

void BinarySessions::release() noexcept {
  while (!sessions_.empty()) sessions_.pop_back();
}

}  // namespace triga::qairt::ort
