// The tower of Qwen3-VL and Qwen3.5 sees an image whole, at about its own size. A patch has a learnt
// position, interpolated to the image's grid, and RoPE by row and column. An MLP merges neighbouring patches
// into tokens; in Qwen3-VL more of them read earlier layers, for the text model's first layers (DeepStack).
#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "models/towers/qwen_patches.h"
#include "models/towers/vision.h"

namespace triga {
namespace {

constexpr size_t kMaxAspectRatio = 200;  // the processor's own limit

constexpr EncoderNames kQwenBlock{.attention_norm = "norm1",
                                  .attention = "attn",
                                  .output = "proj",
                                  .mlp_norm = "norm2",
                                  .up = "mlp.linear_fc1",
                                  .down = "mlp.linear_fc2"};

// The nearest size in whole tokens, scaled if its area is out of range.
ImageSize smart_size(ImageSize size, const VisionConfig& config, const Qwen3VisionConfig& own) {
  const auto token = static_cast<double>(config.patch * config.merge);
  const auto with_edges = [&](auto in_tokens) {
    const auto edge = [&](size_t pixels) {
      return static_cast<size_t>(in_tokens(static_cast<double>(pixels)) * token);
    };
    return ImageSize{edge(size.width), edge(size.height)};
  };
  // Halves go to the even neighbour, as in Python.
  const ImageSize nearest = with_edges([&](double edge) { return std::nearbyint(edge / token); });
  const auto area = static_cast<double>(size.width * size.height);
  if (nearest.width * nearest.height > own.max_pixels) {
    const double excess = std::sqrt(area / static_cast<double>(own.max_pixels));
    return with_edges([&](double edge) { return std::max(1.0, std::floor(edge / excess / token)); });
  }
  if (nearest.width * nearest.height < own.min_pixels) {
    const double lack = std::sqrt(static_cast<double>(own.min_pixels) / area);
    return with_edges([&](double edge) { return std::ceil(edge * lack / token); });
  }
  return nearest;
}

// Where one of `count` places falls among `side`, if the first and the last of both meet.
struct Between {
  Between(size_t place, size_t count, size_t side) {
    const float at =
        static_cast<float>(place * (side - 1)) / static_cast<float>(std::max<size_t>(count - 1, 1));
    low = std::min(static_cast<size_t>(at), side - 1);
    high = std::min(low + 1, side - 1);
    share = at - static_cast<float>(low);
  }

  size_t low = 0;
  size_t high = 0;
  float share = 0;  // of `high`
};

// table: [side * side, width]. out: [patches, width].
void interpolate_positions(const Weight& table, size_t side, const PatchGrid& grid, float* out) {
  const size_t width = table.columns();
  std::vector<float> learnt(table.rows() * width);
  table.read_values(0, learnt);
  for (size_t i = 0; i < grid.patches(); ++i) {
    const Between y(grid.place(i).row, grid.rows, side);
    const Between x(grid.place(i).column, grid.columns, side);
    const auto along_row = [&](size_t row, size_t k) {
      return learnt[(row * side + x.low) * width + k] * (1 - x.share) +
             learnt[(row * side + x.high) * width + k] * x.share;
    };
    for (size_t k = 0; k < width; ++k)
      *out++ = along_row(y.low, k) * (1 - y.share) + along_row(y.high, k) * y.share;
  }
}

MediaPiece qwen_piece(Image image, const VisionConfig& config, const Weight& positions) {
  const PatchGrid grid(image.size, config);
  MediaPiece piece = piece_on_grid(std::move(image), config);
  piece.fill = [fill_patches = std::move(piece.fill), grid, positions,
                side = config.patches_a_side()](const EncoderInput& input) {
    fill_patches(input);
    interpolate_positions(positions, side, grid, input.values[1]);
    for (size_t i = 0; i < grid.patches(); ++i) {
      input.positions[i * kPositionAxes + kPatchRowAxis] = static_cast<uint32_t>(grid.place(i).row);
      input.positions[i * kPositionAxes + kPatchColumnAxis] = static_cast<uint32_t>(grid.place(i).column);
    }
  };
  return piece;
}

PreparedMedia prepare_qwen3(const MediaFile& file, const VisionConfig& config, const Qwen3VisionConfig& own,
                            const Weight& positions) {
  Image image = decode_image(file);
  const ImageSize size = image.size;
  if (std::max(size.width, size.height) > kMaxAspectRatio * std::min(size.width, size.height)) {
    fail(ErrorKind::kLimitExceeded,
         "{} is {} x {} pixels, and this model takes no image with one edge more than {} times the other",
         file.name, size.width, size.height, kMaxAspectRatio);
  }
  MediaPiece piece =
      qwen_piece(resize_for(config, std::move(image), smart_size(size, config, own)), config, positions);
  return {repeated(kQwenImagePad, piece.tokens), {std::move(piece)}};
}

// The kernel spans frames, which for an image are equal, so their slices add up to one. A folder has it as
// [hidden, 3, frames, patch, patch], and a GGUF as a tensor for each frame.
op::Linear still_image_kernel(WeightSource& source, const VisionConfig& config, size_t frames) {
  const std::string name = "patch_embed.proj.weight";
  const size_t area = config.patch * config.patch;
  std::vector<float> sum;
  const auto add = [&](const std::string& tensor, const Shape& shape, size_t slices) {
    const std::vector<float> values = source.values(tensor, shape);
    sum.resize(values.size() / slices);
    for (size_t i = 0; i < values.size(); ++i) sum[i / (slices * area) * area + i % area] += values[i];
  };
  if (source.find(name + ".1") == nullptr) {
    add(name, {config.hidden, 3, frames, config.patch, config.patch}, frames);
  } else {
    for (const char* frame : {"", ".1"}) add(name + frame, {config.hidden, 3, config.patch, config.patch}, 1);
  }
  return {{make_tensor(name, {config.hidden, patch_values(config)}, sum)},
          source.values("patch_embed.proj.bias", {config.hidden})};
}

enum class NormOf { kPatch, kToken };

// From [patches, hidden] to [tokens, width]. Its GELU is exact, whatever the blocks have.
Value merger(Builder& g, Value x, const Weights& w, const VisionConfig& config, size_t width, NormOf norm) {
  const size_t count = config.merge * config.merge;
  const size_t merged = count * config.hidden;
  if (norm == NormOf::kPatch)
    x = g.layer_norm("norm", x, w["norm"].layer_norm(config.hidden, config.epsilon));
  x = g.merge_rows("merge", x, {.count = count});
  if (norm == NormOf::kToken) x = g.layer_norm("norm", x, w["norm"].layer_norm(merged, config.epsilon));
  x = g.gelu("act", g.linear("up_proj", x, w["linear_fc1"].linear(merged, merged, Bias::kRequired)));
  return g.linear("down_proj", x, w["linear_fc2"].linear(width, merged, Bias::kRequired));
}

Value qwen3_tower(Builder& g, WeightSource& source, const VisionConfig& config,
                  const Qwen3VisionConfig& own) {
  const auto tower_scope = g.scope("vision");
  const Weights w(source);
  const size_t width = source.config().hidden_size;
  const Value patches = g.input("patches", patch_values(config));
  const Value positions = g.input("positions", config.hidden);
  const Value angles =
      g.rope_angles("angles", qwen_patch_angles(config.hidden / config.heads, own.rope_theta));
  Value x = g.add("add_positions", g.linear("embed", patches, still_image_kernel(source, config, own.frames)),
                  positions);

  std::vector<Value> parts;
  for (size_t i = 0; i < config.layers; ++i) {
    const auto layer_scope = g.scope("layers." + std::to_string(i));
    x = encoder_layer(g, x, w["blocks"][std::to_string(i)], encoder_shape(config), kQwenBlock, angles);
    if (std::ranges::count(own.deep_layers, i) != 0) {
      const auto scope = g.scope("merger");
      const Weights deep = w["deepstack_merger_list"][std::to_string(parts.size())];
      parts.push_back(merger(g, x, deep, config, width, NormOf::kToken));
    }
  }
  {
    const auto scope = g.scope("merger");
    parts.insert(parts.begin(), merger(g, x, w["merger"], config, width, NormOf::kPatch));
  }
  return parts.size() == 1 ? parts[0] : g.concat("tokens", std::move(parts));
}

}  // namespace

Encoder build_vision(WeightSource& source, const VisionConfig& config, const Qwen3VisionConfig& own) {
  Builder g;
  const Value tokens = qwen3_tower(g, source, config, own);
  const size_t side = config.patches_a_side();
  const Weight positions = source.precise_matrix("pos_embed.weight", side * side, config.hidden);
  Processor processor{
      .marker = std::string(kQwenImagePad),
      .placeholder = std::string(kQwenImagePad),
      .prepare = [config, own, positions](
                     const MediaFile& file,
                     size_t /*number*/) { return prepare_qwen3(file, config, own, positions); },
  };
  const size_t edge = 32 * config.patch;
  processor.sample = qwen_piece(plain_image(smart_size({edge, edge}, config, own)), config, positions);
  return {std::move(g).finish(tokens), std::move(processor)};
}

}  // namespace triga
