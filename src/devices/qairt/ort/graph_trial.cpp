#include "devices/qairt/ort/graph_trial.h"

#include <algorithm>
#include <list>

#include "base/error.h"
#include "base/quote_list.h"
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

// As the binary has them, in the order in which the provider has bound them.
std::vector<std::string_view> bound_names(const Transcript& transcript, std::string_view kind) {
  std::vector<std::string_view> names = transcript.after(fmt::format("model_{} = ", kind));
  for (std::string_view& name : names) name = name.substr(0, name.rfind(" index = "));
  return names;
}

// The provider binds a tensor whose name it is not given by its position, which may be that of another.
void check_names(const std::string& graph, std::string_view kind, const std::vector<std::string_view>& bound,
                 const std::vector<TensorSpec>& specs) {
  constexpr size_t kMostListed = 12;
  for (const std::string_view name : bound) {
    if (std::ranges::count(specs, name, &TensorSpec::name) != 0) continue;
    fail(ErrorKind::kInvalidFile, "{} has the {} {}, and the bundle's metadata has only {}", graph, kind,
         quote(name), quote_list(specs, kMostListed, &TensorSpec::name));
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
  const auto bound_inputs = bound_names(transcript, "input");
  const auto bound_outputs = bound_names(transcript, "output");
  check_names(name, "input", bound_inputs, spec.inputs);
  check_names(name, "output", bound_outputs, spec.outputs);
  if (!bound_inputs.empty())
    check_size(name, transcript, bound_outputs.empty() ? bound_inputs.back() : bound_outputs.back());
  if (failure) std::rethrow_exception(failure);
}

}  // namespace triga::qairt::ort
