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
  // Without `other_graphs`, it finds them out, and its sessions log all that they do.
  BinarySessions(Environment& environment, const Binary& binary, const LoadOptions& options,
                 const OtherGraphs* other_graphs);
  ~BinarySessions() override;

  const OtherGraphs& other_graphs() const { return other_graphs_; }

  std::unique_ptr<BoundGraph> bind(size_t graph, std::span<std::byte* const> inputs,
                                   std::span<std::byte* const> outputs) override;

 private:
  void load(bool knows_other_graphs);
  // Gives the number of graphs in the binary, if the provider has logged it.
  std::optional<size_t> load_first_graph();
  void take_graph(const GraphSpec& graph);
  OtherGraphs list_other_graphs();
  void discard(const std::string& graph) noexcept;
  void empty_table() noexcept;
  void release() noexcept;

  Environment& environment_;
  Binary binary_;
  std::filesystem::path file_;     // with links resolved
  std::filesystem::path no_file_;  // for sessions that must not load anything
  LoadOptions options_;
  bool verbose_;
  OtherGraphs other_graphs_;
  std::vector<Ort::Session> sessions_;  // the first owns the memory of all
};

}  // namespace triga::qairt::ort
