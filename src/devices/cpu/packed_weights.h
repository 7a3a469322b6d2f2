#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>

#include "devices/cpu/grouped_panels.h"
#include "devices/cpu/kernel_table.h"
#include "graph/graph.h"
#include "platform/pages.h"
#include "platform/thread_pool.h"

namespace triga::cpu {

// A matrix in panels, padded with rows of zeros to whole tiles. It lies in kTilePanels planes, and plane p
// holds panel p of every tile: a thread that works through consecutive tiles reads four long streams, which
// memory serves faster than one.
struct PackedMatrix {
  MatrixKernels kernels;
  size_t rows;
  size_t columns;  // of a panel, which may pad grouped integers
  size_t lanes;
  size_t panel_bytes;
  size_t plane_bytes;
  std::byte* data;
  std::shared_ptr<const Pages> memory;  // with the matrices that were packed at the same time
  std::optional<GroupedPanels> grouped;

  size_t tile_rows() const { return kTilePanels * lanes; }
  size_t tiles() const { return (rows + tile_rows() - 1) / tile_rows(); }
  Tile tile(size_t index) const {
    return {data + index * panel_bytes, plane_bytes, columns, grouped ? grouped->form() : GroupForm()};
  }
  std::byte* panel(size_t index) const {
    return data + index % kTilePanels * plane_bytes + index / kTilePanels * panel_bytes;
  }

  // An input is prepared in chunks of at most kChunkTokens, a span of columns at a time.
  size_t token_bytes() const { return kernels.token_bytes(columns); }
  size_t spans() const { return (columns + kColumnSpan - 1) / kColumnSpan; }
  void prepare(std::span<const float* const> tokens, size_t span, std::byte* chunk) const;
  // Whether it can multiply an input that `other` prepared.
  bool prepares_as(const PackedMatrix& other) const;
  // Whether it needs no preparing. Rows that are whole pages apart would compete for the same cache sets.
  bool reads_input_in_place() const {
    constexpr size_t kPageFloats = 1024;
    return kernels.multiply_floats != nullptr && columns % 2 == 0 && columns % kPageFloats != 0;
  }

  void read_row(size_t row, float* values) const {
    if (grouped) return grouped->unpack_row(panel(row / lanes), row % lanes, values);
    kernels.unpack_row(panel(row / lanes), row % lanes, columns, values);
  }
};

// The only copy of a segment's weights in memory: the file's pages are given back as they are packed, and a
// tied embedding and head are one matrix.
class PackedWeights {
 public:
  // What a device has packed, for as long as one of its programs holds it.
  using Shelf = std::map<Weight::Key, std::weak_ptr<const PackedMatrix>>;

  PackedWeights(const Graph& graph, Segment segment, const KernelTable& kernels, ThreadPool& pool,
                Shelf& shelf);

  const PackedMatrix& operator[](const Weight& weight) const { return *matrices_.at(weight.key()); }

 private:
  std::map<Weight::Key, std::shared_ptr<const PackedMatrix>> matrices_;
};

}  // namespace triga::cpu
