#include "devices/host_device.h"

#include <utility>

#include "base/error.h"
#include "platform/pages.h"
#include "platform/resources.h"

namespace triga {
namespace {

class HostBuffer final : public Buffer {
 public:
  HostBuffer(size_t bytes, std::string_view purpose) : pages_(bytes, purpose) {}

  std::span<std::byte> bytes() const override { return {pages_.data(), pages_.size()}; }

 private:
  Pages pages_;
};

}  // namespace

HostDevice::HostDevice(DeviceInfo info) : info_(std::move(info)) {}

size_t HostDevice::free_memory() const { return available_memory(); }

std::unique_ptr<Buffer> HostDevice::allocate(size_t bytes, std::string_view purpose) {
  return std::make_unique<HostBuffer>(bytes, purpose);
}

HostMatrix HostValues::operator[](Value value) const {
  const Node& node = graph_[value];
  const auto& offset = plan_.offsets[value.node];
  auto* workspace = reinterpret_cast<float*>(memory_.workspace.bytes().data());
  float* data = offset ? workspace + *offset * batch_.tokens() : memory_.boundary[value.node];
  TRIGA_CHECK(data != nullptr);
  return {data, batch_.count(node.rows), node.width};
}

}  // namespace triga
