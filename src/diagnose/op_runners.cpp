#include "diagnose/op_runners.h"

#include <fmt/format.h>

#include "base/error.h"
#include "engine/model_loading.h"
#include "placement/device_choice.h"

namespace triga {
namespace {

std::string one_device(const std::string& name) {
  // "auto" takes only accelerators that have been checked on the model, and an op has none. With no layers to
  // offload it is the CPU, and looks for no other.
  const std::vector<std::string> ids =
      choose_devices({.device = name, .offload_layers = 0}, profile_folder()).ids();
  if (ids.size() == 1) return ids[0];
  fail(ErrorKind::kInvalidArgument, "{} means {} here, and an op runs on one device. Name one of them.",
       quote(name), fmt::join(ids, " and "));
}

}  // namespace

std::shared_ptr<OpRunner> OpRunners::find(const std::string& device) {
  std::unique_lock lock(mutex_);
  if (const auto found = by_name_.find(device); found != by_name_.end()) return found->second;
  lock.unlock();  // a driver can take seconds to answer
  const std::string id = one_device(device);
  lock.lock();
  for (const auto& [name, runner] : by_name_) {
    if (runner->device().id == id) return by_name_[device] = runner;
  }
  const auto runner = std::make_shared<OpRunner>(open_device(id));
  return by_name_[device] = runner;
}

void OpRunners::clear() {
  const std::lock_guard lock(mutex_);
  by_name_.clear();
}

}  // namespace triga
