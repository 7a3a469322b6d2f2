// A session for each graph of a binary, which is loaded once.
//
// The first session loads it, and leaves its other graphs in a table from which later sessions take them.
// That table is one for the process, and is keyed by nothing but the graph's name. A graph that stayed there
// would be handed to the next bundle with such a name, even after its own memory is gone. So binaries load
// one at a time, and each leaves the table empty, whether it succeeds or not.
#pragma once

#include <optional>
#include <vector>

#include "devices/qairt/ort/environment.h"

namespace triga::qairt::ort {

class BinarySessions final : public LoadedBinary {
 public:
  // Without `names`, it finds them out, and its sessions log all that they do. Specs of one name share a
  // session.
  BinarySessions(Environment& environment, const Binary& binary, const LoadOptions& options,
                 const GraphNames* names);
  ~BinarySessions() override;

  GraphNames graph_names() const;

  std::unique_ptr<BoundGraph> bind(size_t graph, std::span<std::byte* const> inputs,
                                   std::span<std::byte* const> outputs) override;

 private:
  void adopt(const GraphNames& names);
  void load();
  // Gives the number of graphs in the binary, if the provider has logged it.
  std::optional<size_t> load_first_graph();
  void take_graph(const GraphSpec& graph);
  GraphNames list_other_graphs();
  void discard(const std::string& graph) noexcept;
  void empty_table() noexcept;
  void release() noexcept;

  Environment& environment_;
  Binary binary_;                   // with each graph once
  std::vector<size_t> session_of_;  // by the caller's index of a graph
  std::filesystem::path file_;      // with links resolved
  std::filesystem::path no_file_;   // for sessions that must not load anything
  LoadOptions options_;
  bool is_trial_;
  GraphNames other_graphs_;             // that nobody asked for
  std::vector<Ort::Session> sessions_;  // the first owns the memory of all
};

}  // namespace triga::qairt::ort
