#include "devices/qairt/ort/graph_trial.h"

#include <algorithm>
#include <list>

#include "base/error.h"
#include "base/spelling.h"
#include "devices/qairt/ort/transcript.h"
#include "platform/pages.h"
#include "platform/utf8_path.h"

namespace triga::qairt::ort {
namespace {

class ZeroTensors {
 public:
  explicit ZeroTensors(const std::vector<TensorSpec>& specs) {
    for (const TensorSpec& spec : specs)
      addresses_.push_back(memory_.emplace_back(spec.bytes(), "a tensor of a bundle").data());
  }

  std::span<std::byte* const> addresses() const { return addresses_; }

 private:
  std::list<Pages> memory_;
  std::vector<std::byte*> addresses_;
};

struct Binding {
  std::string_view name;  // as the binary has it
  size_t spec;            // the index of the tensor that it got
};

// In the order in which the provider has made them.
std::vector<Binding> bindings(const Transcript& transcript, std::string_view kind) {
  constexpr std::string_view kMiddle = " index = ";
  std::vector<Binding> found;
  for (const std::string_view line : transcript.after(fmt::format("model_{} = ", kind))) {
    const size_t middle = line.rfind(kMiddle);
    if (middle == line.npos) continue;
    if (const auto index = parse_unsigned(line.substr(middle + kMiddle.size())))
      found.push_back({line.substr(0, middle), *index});
  }
  return found;
}

// Graphs that were compiled as parts of one model cannot have the same names, so each puts a prefix of its
// own before all of them.
std::string_view prefix_of(const Binding& first, const std::vector<TensorSpec>& specs) {
  if (first.spec >= specs.size() || !first.name.ends_with('_' + specs[first.spec].name)) return {};
  return first.name.substr(0, first.name.size() - specs[first.spec].name.size());
}

// The provider binds a tensor whose name it is not given by its position, which may be that of another.
void check_names(const std::string& graph, std::string_view kind, const std::vector<Binding>& bound,
                 std::string_view prefix, const std::vector<TensorSpec>& specs) {
  for (const auto& [name, spec] : bound) {
    const std::string given = spec < specs.size() ? specs[spec].name : "";
    if (name == std::string(prefix) + given) continue;
    fail(ErrorKind::kInvalidFile, "{} has the {} {} where the bundle's metadata has {}", graph, kind,
         quote(name), quote(given));
  }
}

// The provider passes over an input that the binary lacks.
void check_all_taken(const std::string& graph, const std::vector<Binding>& bound,
                     const std::vector<TensorSpec>& inputs) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (std::ranges::count(bound, index, &Binding::spec) != 0) continue;
    fail(ErrorKind::kInvalidFile, "{} has no input {}, which the bundle's metadata lists", graph,
         quote(inputs[index].name));
  }
}

// The provider stops at the first tensor that differs.
void check_size(const std::string& graph, const Transcript& transcript, std::string_view last_bound) {
  constexpr std::string_view kMiddle = " Ort tensor size: ";
  const std::vector<std::string_view> sizes = transcript.after("Qnn tensor size: ");
  const size_t middle = sizes.empty() ? std::string_view::npos : sizes.back().find(kMiddle);
  if (middle == std::string_view::npos) return;
  const std::string_view in_binary = sizes.back().substr(0, middle);
  const std::string_view in_metadata = sizes.back().substr(middle + kMiddle.size());
  if (in_binary == in_metadata) return;
  fail(ErrorKind::kInvalidFile, "{} has {} bytes in {}, and the bundle's metadata says {}", graph, in_binary,
       quote(last_bound), in_metadata);
}

}  // namespace

void try_graph(BinarySessions& sessions, const Binary& binary, size_t graph) {
  const GraphSpec& spec = binary.graphs[graph];
  const ZeroTensors inputs(spec.inputs);
  const ZeroTensors outputs(spec.outputs);
  const Transcript transcript;
  std::exception_ptr failure;
  try {
    sessions.bind(graph, inputs.addresses(), outputs.addresses())->run();
  } catch (const Error&) {
    failure = std::current_exception();
  }

  const std::string name = fmt::format("the graph {} of {}", quote(spec.name), to_utf8(binary.file));
  const std::vector<Binding> bound_inputs = bindings(transcript, "input");
  const std::vector<Binding> bound_outputs = bindings(transcript, "output");
  if (!bound_inputs.empty()) {
    const std::string_view prefix = prefix_of(bound_inputs[0], spec.inputs);
    check_names(name, "input", bound_inputs, prefix, spec.inputs);
    check_names(name, "output", bound_outputs, prefix, spec.outputs);
    check_size(name, transcript, (bound_outputs.empty() ? bound_inputs : bound_outputs).back().name);
    if (!failure) check_all_taken(name, bound_inputs, spec.inputs);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace triga::qairt::ort
