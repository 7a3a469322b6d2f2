// bundle_vision_probe BUNDLE FOLDER IMAGE...: gives each image to a bundle's encoder, on an NPU that runs
// nothing. For the Nth, it writes each input tensor to FOLDER/N.NAME and the rows to FOLDER/N.rows, and takes
// each output tensor from FOLDER/NAME. It prints what the engine is told of each image.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "engine/qairt/vision_encoder.h"

namespace triga::qairt {
namespace {

std::vector<std::byte> bytes_in(const std::filesystem::path& file) {
  std::vector<std::byte> bytes(file_size(file));
  std::ifstream(file, std::ios::binary).read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
  return bytes;
}

void save(const std::filesystem::path& file, std::span<const std::byte> bytes) {
  std::ofstream(file, std::ios::binary).write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
}

struct RecordedGraph final : BoundGraph {
  void run() override {
    for (size_t i = 0; i < inputs.size(); ++i)
      save(folder / fmt::format("{}.{}", runs, spec.inputs[i].name), {inputs[i], spec.inputs[i].bytes()});
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::vector<std::byte> bytes = bytes_in(folder / spec.outputs[i].name);
      TRIGA_CHECK(bytes.size() == spec.outputs[i].bytes());
      std::ranges::copy(bytes, outputs[i]);
    }
    ++runs;
  }

  GraphSpec spec;
  std::filesystem::path folder;
  std::vector<std::byte*> inputs;
  std::vector<std::byte*> outputs;
  size_t runs = 0;
};

// The encoder's binary follows the shards.
class RecordingNpu final : public Npu {
 public:
  RecordingNpu(const Bundle& bundle, std::filesystem::path folder)
      : bundle_(bundle), folder_(std::move(folder)) {}

  const DeviceInfo& info() const override { return info_; }

  std::unique_ptr<BoundGraph> bind(size_t binary, size_t graph, std::span<std::byte* const> inputs,
                                   std::span<std::byte* const> outputs) override {
    auto bound = std::make_unique<RecordedGraph>();
    bound->spec = bundle_.vision.value().binary.graphs.at(graph);
    TRIGA_CHECK(binary == bundle_.shards.size() && inputs.size() == bound->spec.inputs.size() &&
                outputs.size() == bound->spec.outputs.size());
    bound->folder = folder_;
    bound->inputs.assign(inputs.begin(), inputs.end());
    bound->outputs.assign(outputs.begin(), outputs.end());
    return bound;
  }

 private:
  const Bundle& bundle_;
  std::filesystem::path folder_;
  DeviceInfo info_{.id = "recorder", .kind = "npu"};
};

Json encode_all(const Bundle& bundle, const std::filesystem::path& folder, std::span<char* const> images) {
  if (!bundle.vision) fail(ErrorKind::kInvalidFile, "no encoder: {}", bundle.why_no_vision);
  RecordingNpu npu(bundle, folder);
  const std::unique_ptr<MediaEncoder> encoder = make_vision_encoder(bundle, npu, bundle.shards.size());
  Json told = Json::array();
  for (size_t i = 0; i < images.size(); ++i) {
    const MediaFile file{MediaKind::kImage, images[i], make_storage(bytes_in(images[i]))};
    const PreparedMedia prepared = encoder->processor().prepare(file, i);
    TRIGA_CHECK(prepared.pieces.size() == 1);
    const MediaPiece& piece = prepared.pieces[0];
    std::vector<float> rows(piece.tokens * encoder->row_size());
    const RanOn ran_on = encoder->encode(piece, rows);
    save(folder / fmt::format("{}.rows", i), std::as_bytes(std::span(rows)));
    told.push_back({{"text", prepared.text}, {"grid_width", piece.grid_width}, {"ran_on", ran_on}});
  }
  return told;
}

}  // namespace
}  // namespace triga::qairt

int main(int count, char** arguments) {
  if (count < 3) return 2;
  try {
    const triga::qairt::Bundle bundle = triga::qairt::open_bundle(arguments[1]);
    std::cout << triga::qairt::encode_all(bundle, arguments[2], {arguments + 3, arguments + count});
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
  }
}
