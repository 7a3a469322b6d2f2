#include "devices/gpu/kernels/formulas.h"
#include "devices/gpu/kernels/rows.h"
#include "devices/gpu/kernels/source_reading.h"

namespace triga::gpu {
namespace {

// Activations and layer norms are in a kernel apart, so that models without them pay nothing.
template <bool kExtended>
struct Row {
  using Args = RowArgs;
  static constexpr const char* kName = "row";
  static constexpr int kThreads = Args::kMostThreads;
  static constexpr int kBlocks = 1;

  TRIGA_DEVICE static void write_four(float* matrix, int width, int column, const Floats& values) {
    store_four(matrix + static_cast<size_t>(block_x()) * width, column, width, values);
  }

  TRIGA_DEVICE static void write_normed(const Args& args, int column, Floats x) {
    if (args.ending != Combination::kFirst) {
      const Source source{args.partner, args.width};
      const Floats partner = SourceRow(source, block_x()).four(column, args.width);
      TRIGA_UNROLL
      for (int i = 0; i < 4; ++i) x[i] = combine(args.ending, partner[i], x[i]);
    }
    write_four(args.normed, args.width, column, x);
  }

  // Normalises the row in `kept`, of which each thread has written its own columns. Gives the largest size
  // among those. The variance is taken about the mean, which may be far larger than the deviation.
  TRIGA_DEVICE static float layer_norm(const Args& args, float* kept, float* slots) {
    const auto each_value = [&](auto visit) {
      for (int column = thread_index() * 4; column < args.width; column += thread_count() * 4) {
        auto x = load<Floats>(kept + column);
        TRIGA_UNROLL
        for (int i = 0; i < 4; ++i) {
          if (column + i < args.width) visit(x[i], column + i);
        }
        store(kept + column, x);
      }
    };
    float sum = 0;
    each_value([&](float x, int /*column*/) { sum += x; });
    const float mean = reduce_block(sum, Sum(), slots + kThreads / kLanes) / static_cast<float>(args.width);
    float squares = 0;
    each_value([&](float x, int /*column*/) { squares = fmaf(x - mean, x - mean, squares); });
    const float norm = inverse_rms(reduce_block(squares, Sum(), slots), args.width, args.epsilon);
    float largest = 0;
    each_value([&](float& x, int column) {
      x = fmaf((x - mean) * norm, args.norm_scale[column], args.norm_bias[column]);
      largest = fmaxf(largest, fabsf(x));
    });
    return largest;
  }

  TRIGA_DEVICE static void run(const Args& args) {
    const bool is_layer_norm = kExtended && args.norm_bias != nullptr;
    const bool is_rms_norm = args.norm_scale != nullptr && !is_layer_norm;
    const int row = args.picked_rows != nullptr ? static_cast<int>(args.picked_rows[block_x()]) : block_x();
    const int own = (block_y() * thread_count() + thread_index()) * 4;
    const int stride = blocks_y() * thread_count() * 4;
    Floats scale{};
    if (is_rms_norm && own < args.width) scale = load<Floats>(args.norm_scale + own);
    await_inputs();
    admit_next_kernel();

    auto* slots = reinterpret_cast<float*>(shared_memory());
    float* kept = args.spill != nullptr
                      ? args.spill + static_cast<size_t>(block_x()) * pieces_of(args.width, 4) * 4
                      : slots + Args::kSharedBytes / sizeof(float);
    const bool goes_on = args.normed != nullptr || args.narrow.values != nullptr;
    const SourceRow first(args.first, row);
    const SourceRow second(args.combination != Combination::kFirst ? args.second : args.first, row);
    float squares = 0;
    float largest = 0;
    for (int column = own; column < args.width; column += stride) {
      if (is_rms_norm && column != own) scale = load<Floats>(args.norm_scale + column);
      Floats x = first.four(column, args.width);
      if (args.combination != Combination::kFirst) {
        const Floats y = second.four(column, args.width);
        TRIGA_UNROLL
        for (int i = 0; i < 4; ++i) x[i] = combine(args.combination, x[i], y[i]);
      }
      if (kExtended && args.activation != Activation::kNone) {
        TRIGA_UNROLL
        for (int i = 0; i < 4; ++i) x[i] = activate(args.activation, x[i]);
      }
      if (args.combined != nullptr) write_four(args.combined, args.width, column, x);
      if (!goes_on) continue;
      TRIGA_UNROLL
      for (int i = 0; i < 4; ++i) {
        squares = fmaf(x[i], x[i], squares);
        if (is_rms_norm) x[i] *= scale[i];
        largest = fmaxf(largest, fabsf(x[i]));
      }
      store(kept + column, x);
    }
    if (!goes_on) return;

    float norm = 1;
    if (is_rms_norm) norm = inverse_rms(reduce_block(squares, Sum(), slots), args.width, args.epsilon);
    if (is_layer_norm) largest = layer_norm(args, kept, slots);
    const RangeShift shift(reduce_block(largest, Max(), slots + kThreads / kLanes) * norm);
    finish(args, kept, norm, shift);
  }

  TRIGA_DEVICE static void finish(const Args& args, const float* kept, float norm, const RangeShift& shift) {
    const NarrowRows& narrow = args.narrow;
    if (narrow.values != nullptr && thread_index() == 0) narrow.factors[block_x()] = shift.out;
    for (int column = thread_index() * 4; column < greatest(args.width, narrow.pitch);
         column += thread_count() * 4) {
      Floats x{};
      if (column < args.width) x = load<Floats>(kept + column);
      TRIGA_UNROLL
      for (int i = 0; i < 4; ++i) x[i] *= norm;
      if (args.normed != nullptr && column < args.width) write_normed(args, column, x);
      if (narrow.order != nullptr) {
        TRIGA_UNROLL
        for (int i = 0; i < 4; ++i)
          x[i] = column + i < args.width ? kept[narrow.order[column + i]] * norm : 0;
      }
      if (narrow.values != nullptr)
        store(narrow.values + static_cast<size_t>(block_x()) * narrow.pitch + column, shift.narrow(x));
    }
  }
};

struct RowCopy {
  using Args = RowCopyArgs;
  static constexpr const char* kName = "row_copy";
  static constexpr int kThreads = Args::kThreads;
  static constexpr int kBlocks = 1;

  TRIGA_DEVICE static void run(const Args& args) {
    const size_t row = args.picked_rows != nullptr ? args.picked_rows[block_x()] : block_x();
    const int column = block_y() * kThreads + thread_index();
    await_inputs();
    admit_next_kernel();
    if (column >= args.width) return;
    const float* from = args.from + row * args.from_pitch + column;
    float sum = *from;
    for (int term = 1; term < args.terms; ++term) sum += from[static_cast<size_t>(term) * args.from_pitch];
    args.to[static_cast<size_t>(block_x()) * args.to_pitch + column] = sum / static_cast<float>(args.terms);
  }
};

// Once for a step, so it can afford double precision, which far positions need.
struct Angles {
  using Args = AnglesArgs;
  static constexpr const char* kName = "angles";
  static constexpr int kThreads = Args::kThreads;
  static constexpr int kBlocks = 1;

  TRIGA_DEVICE static void run(const Args& args) {
    await_inputs();
    admit_next_kernel();
    float* angles = args.angles + static_cast<size_t>(block_x()) * 2 * args.pairs;
    for (int pair = thread_index(); pair < args.pairs; pair += thread_count()) {
      const int axis = args.axes != nullptr ? args.axes[pair] : 0;
      const double angle =
          static_cast<float>(args.positions[block_x() * args.axis_count + axis]) * args.frequencies[pair];
      angles[pair] = static_cast<float>(cos(angle) * args.magnitude);
      angles[args.pairs + pair] = static_cast<float>(sin(angle) * args.magnitude);
    }
  }
};

// A copy engine would take several times as long to start and to hand over.
struct Fetch {
  using Args = FetchArgs;
  static constexpr const char* kName = "fetch";
  static constexpr int kThreads = Args::kThreads;
  static constexpr int kBlocks = 1;

  TRIGA_DEVICE static void run(const Args& args) {
    const auto copy = [&](int index) { store(args.to + index * 4, load<Piece>(args.from + index * 4)); };
    const int count = static_cast<int>(args.from[0]);
    copy(thread_index());  // without waiting for the count
    for (int index = kThreads + thread_index(); index < count; index += kThreads) copy(index);
  }
};

}  // namespace

Kernel<RowArgs> row_kernel(const RowArgs& args) {
  const bool is_extended = args.activation != Activation::kNone || args.norm_bias != nullptr;
  return is_extended ? kernel_of<Row<true>>() : kernel_of<Row<false>>();
}
Kernel<RowCopyArgs> row_copy_kernel() { return kernel_of<RowCopy>(); }
Kernel<AnglesArgs> angles_kernel() { return kernel_of<Angles>(); }
Kernel<FetchArgs> fetch_kernel() { return kernel_of<Fetch>(); }

}  // namespace triga::gpu
