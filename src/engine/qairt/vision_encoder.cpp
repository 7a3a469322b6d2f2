// The graph takes pixels and gives rows in the image's own order. Between them it sorts the patches into
// windows, so the tables and the mask that its layers read are in the windows' order.
#include "engine/qairt/vision_encoder.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <vector>

#include "base/error.h"
#include "engine/sampler.h"
#include "models/towers/qwen_patches.h"

namespace triga::qairt {
namespace {

// All that the host needs to know of the tower.
VisionConfig patch_config(const BundleVision& vision) {
  return {.patch = vision.patch, .merge = vision.merge, .pixels = vision.pixels};
}

// A graph's tensor in the host's memory.
class EncoderTensor {
 public:
  explicit EncoderTensor(const TensorSpec& spec) : spec_(spec), bytes_(spec.bytes()) {}

  const TensorSpec& spec() const { return spec_; }
  std::byte* at(size_t value) { return bytes_.data() + value * spec_.encoding.bytes(); }

 private:
  TensorSpec spec_;
  std::vector<std::byte> bytes_;
};

std::vector<std::byte*> addresses_of(std::vector<EncoderTensor>& tensors) {
  std::vector<std::byte*> addresses(tensors.size());
  std::ranges::transform(tensors, addresses.begin(), [](EncoderTensor& tensor) { return tensor.at(0); });
  return addresses;
}

// table: the cosines or the sines, [patches, pairs]
void write_patch_rotations(const PatchWindows& windows, double theta, EncoderTensor& table) {
  std::vector<float> row(table.spec().values() / windows.places.size());
  const op::RopeAngles angles = qwen_patch_angles(2 * row.size(), theta);
  TRIGA_CHECK(angles.frequencies.size() == row.size());
  for (size_t i = 0; i < windows.places.size(); ++i) {
    const PatchGrid::Place place = windows.places[i];
    for (size_t pair = 0; pair < row.size(); ++pair) {
      const size_t position = angles.axes[pair] == kPatchRowAxis ? place.row : place.column;
      const float angle = static_cast<float>(position) * angles.frequencies[pair];
      row[pair] = table.spec().role == Role::kCos ? std::cos(angle) : std::sin(angle);
    }
    encode(row, table.spec().encoding, table.at(i * row.size()));
  }
}

// mask: [patches, patches]. Each patch sees those of its own window.
void write_window_mask(const PatchWindows& windows, EncoderTensor& mask) {
  const Encoding& encoding = mask.spec().encoding;
  fill_encoded(masked_value(encoding), encoding, mask.at(0), mask.spec().values());
  size_t begin = 0;
  for (const size_t end : windows.ends) {
    for (size_t i = begin; i < end; ++i)
      fill_encoded(0, encoding, mask.at(i * windows.places.size() + begin), end - begin);
    begin = end;
  }
}

class VisionEncoder final : public MediaEncoder {
 public:
  VisionEncoder(const BundleVision& vision, const ModelConfig& text, Npu& npu, size_t binary)
      : processor_(make_processor(vision)),
        patch_area_(vision.patch * vision.patch),
        frames_(vision.frames),
        hidden_(text.hidden_size),
        deep_layers_(text.media ? text.media->deep_layers : 0),
        ran_on_{{npu.info().id, 1}},
        inputs_(vision.binary.graphs.at(0).inputs.begin(), vision.binary.graphs.at(0).inputs.end()),
        outputs_(vision.binary.graphs.at(0).outputs.begin(), vision.binary.graphs.at(0).outputs.end()) {
    write_constants(vision);
    graph_ = npu.bind(binary, 0, addresses_of(inputs_), addresses_of(outputs_));
  }

  const Processor& processor() const override { return processor_; }
  size_t row_size() const override { return (1 + deep_layers_) * hidden_; }

  // As in EncoderStage, the image has been decoded and resized by now, and its patches are made here.
  RanOn encode(const MediaPiece& piece, std::span<float> result) override {
    TRIGA_CHECK(piece.rows == processor_.sample.rows && result.size() == piece.tokens * row_size());
    std::vector<float> patches(piece.rows * 3 * patch_area_);
    std::vector<TokenId> table_rows(piece.rows);  // unused: any learnt positions are in the graph
    float* const values = patches.data();
    piece.fill({.table_rows = table_rows, .values = {&values, 1}});

    const std::lock_guard lock(running_);
    write_pixels(patches);
    graph_->run();
    read_rows(piece.tokens, result);
    if (!all_finite(result))
      fail(ErrorKind::kNumeric, "the encoder's result is not finite. Its binary may be damaged.");
    return ran_on_;
  }

 private:
  void write_constants(const BundleVision& vision) {
    const PatchGrid grid({vision.width, vision.height}, patch_config(vision));
    const PatchWindows windows(grid, vision.window / (vision.patch * vision.merge));
    for (EncoderTensor& input : inputs_) {
      const TensorSpec& spec = input.spec();
      switch (spec.role) {
        case Role::kCos:
        case Role::kSin: write_patch_rotations(windows, vision.rope_theta, input); break;
        case Role::kWindowMask: write_window_mask(windows, input); break;
        case Role::kMask: fill_encoded(0, spec.encoding, input.at(0), spec.values()); break;
        default: TRIGA_CHECK(spec.role == Role::kPixels); pixels_ = &input;
      }
    }
    TRIGA_CHECK(pixels_ != nullptr);
  }

  // From [patches * 3, area] to [patches * 3, frames, area]: an image is a clip of equal frames.
  void write_pixels(std::span<const float> patches) {
    const Encoding& encoding = pixels_->spec().encoding;
    for (size_t at = 0; at < patches.size(); at += patch_area_) {
      std::byte* const first = pixels_->at(at * frames_);
      qairt::encode(patches.subspan(at, patch_area_), encoding, first);
      for (size_t frame = 1; frame < frames_; ++frame)
        std::copy_n(first, patch_area_ * encoding.bytes(), pixels_->at(at * frames_ + frame * patch_area_));
    }
  }

  void read_rows(size_t tokens, std::span<float> result) {
    for (EncoderTensor& output : outputs_) {
      const TensorSpec& spec = output.spec();
      const size_t part = spec.role == Role::kFeatures ? 0 : 1 + spec.layer;
      if (part > deep_layers_) continue;  // the text model has no use for it
      for (size_t i = 0; i < tokens; ++i)
        decode(output.at(i * hidden_), spec.encoding,
               result.subspan(i * row_size() + part * hidden_, hidden_));
    }
  }

  Processor processor_;
  size_t patch_area_;
  size_t frames_;
  size_t hidden_;
  size_t deep_layers_;
  RanOn ran_on_;
  std::vector<EncoderTensor> inputs_;
  std::vector<EncoderTensor> outputs_;
  EncoderTensor* pixels_ = nullptr;  // among the inputs
  std::unique_ptr<BoundGraph> graph_;
  std::mutex running_;
};

}  // namespace

Processor make_processor(const BundleVision& vision) {
  return fixed_size_processor(patch_config(vision), {vision.width, vision.height});
}

std::unique_ptr<MediaEncoder> make_vision_encoder(const Bundle& bundle, Npu& npu, size_t binary) {
  TRIGA_CHECK(bundle.vision.has_value());
  return std::make_unique<VisionEncoder>(*bundle.vision, bundle.config, npu, binary);
}

}  // namespace triga::qairt
