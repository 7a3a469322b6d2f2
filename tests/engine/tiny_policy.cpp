#include "engine/tiny_policy.h"

#include <filesystem>
#include <random>
#include <stdexcept>

#include "platform/child_process.h"

namespace triga::test {

TinyPolicy::TinyPolicy(const std::string& family, const std::string& keywords) {
  const std::filesystem::path root = TRIGA_SOURCE_FOLDER;
  const std::vector<std::string> arguments = {root / "tests/support/tiny_policy.py", family, options().model,
                                              keywords};
  ChildProcess writer(root / ".venv/bin/python", arguments, "");
  while (!writer.exit()) writer.read_line(60);
  if (!std::filesystem::exists(folder_.path() / "policy/model.safetensors"))
    throw std::runtime_error("no tiny policy was written: " + writer.output_tail());
}

Scene::Scene(const PolicyInfo& info, unsigned seed) : state(info.state_size), noise_seed(seed) {
  std::mt19937 random(seed);
  for (const PolicyCamera& camera : info.cameras) {
    std::vector<uint8_t>& bytes = pixels.emplace_back(3 * camera.width * camera.height);
    for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random());
    views.push_back({camera.name, camera.width, camera.height, std::span<const uint8_t>(bytes)});
  }
  for (float& value : state) value = static_cast<float>(random() % 20);
}

}  // namespace triga::test
