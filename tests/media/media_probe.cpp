// Writes decoded media to stdout, for the Python tests. On an Error it prints the message and exits with 1.
//   media_probe image FILE [WIDTH HEIGHT FILTER]  a binary PPM
//   media_probe audio FILE RATE [PIECE]           floats, read PIECE at a time
//   media_probe mel FILE BANDS FRAMES [WINDOW HOP] floats, [FRAMES, BANDS]
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "base/error.h"
#include "media/audio.h"
#include "media/log_mel.h"
#include "media/resize.h"
#include "platform/mapped_file.h"

namespace triga {
namespace {

using Arguments = std::vector<std::string>;

template <class Value>
void write_values(const std::vector<Value>& values, size_t count) {
  std::cout.write(reinterpret_cast<const char*>(values.data()),
                  static_cast<std::streamsize>(count * sizeof(Value)));
}

void write_image(const MediaFile& file, const Arguments& args) {
  const std::map<std::string, ResizeFilter> filters = {{"nearest", ResizeFilter::kNearest},
                                                       {"bilinear", ResizeFilter::kBilinear},
                                                       {"bicubic", ResizeFilter::kBicubic},
                                                       {"lanczos", ResizeFilter::kLanczos}};
  Image image = decode_image(file);
  if (!args.empty())
    image =
        resize(std::move(image), {std::stoul(args.at(0)), std::stoul(args.at(1))}, filters.at(args.at(2)));
  std::cout << "P6 " << image.size.width << ' ' << image.size.height << " 255\n";
  write_values(image.rgb, image.rgb.size());
}

void write_audio(const MediaFile& file, const Arguments& args) {
  AudioReader reader(file, std::stoul(args.at(0)));
  std::vector<float> piece(args.size() > 1 ? std::stoul(args[1]) : 16000);
  size_t total = 0;
  while (const size_t count = reader.read(piece)) {
    write_values(piece, count);
    total += count;
  }
  TRIGA_CHECK(total == reader.samples());
}

void write_mel(const MediaFile& file, const Arguments& args) {
  MelConfig config{.bands = std::stoul(args.at(0))};
  if (args.size() > 2) {
    config.window = std::stoul(args.at(2));
    config.hop = std::stoul(args.at(3));
  }
  AudioReader reader(file, config.sample_rate);
  std::vector<float> samples(reader.samples());
  reader.read(samples);
  std::vector<float> features(std::stoul(args.at(1)) * config.bands);
  LogMel(config).compute(samples, features);
  write_values(features, features.size());
}

}  // namespace
}  // namespace triga

int main(int argc, char** argv) {
  using namespace triga;
  if (argc < 3) return 2;
  const std::string command = argv[1];
  const Arguments args(argv + 3, argv + argc);
  try {
    const MediaFile file{command == "image" ? MediaKind::kImage : MediaKind::kAudio, argv[2],
                         map_file(argv[2])};
    (command == "image" ? write_image : command == "audio" ? write_audio : write_mel)(file, args);
    return 0;
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
