#pragma once

#include "devices/qairt/npu.h"

namespace triga::test {

// It computes nothing, which leaves the host's work alone.
class IdleNpu final : public qairt::Npu {
 public:
  const DeviceInfo& info() const override { return info_; }
  std::unique_ptr<qairt::BoundGraph> bind(size_t, size_t, std::span<std::byte* const>,
                                          std::span<std::byte* const>) override {
    return std::make_unique<Graph>();
  }

 private:
  struct Graph final : qairt::BoundGraph {
    void run() override {}
  };

  DeviceInfo info_{.id = "IDLE", .kind = "npu"};
};

}  // namespace triga::test
