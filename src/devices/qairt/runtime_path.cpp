#include "devices/qairt/runtime_path.h"

#include <mutex>
#include <utility>

namespace triga::qairt {
namespace {

std::mutex choice_mutex;
std::string given_path;
bool is_locked = false;

}  // namespace

bool set_runtime_path(std::string path) {
  const std::lock_guard lock(choice_mutex);
  if (!is_locked) given_path = std::move(path);
  return !is_locked;
}

void lock_runtime_path() {
  const std::lock_guard lock(choice_mutex);
  is_locked = true;
}

std::string runtime_path() {
  const std::lock_guard lock(choice_mutex);
  return given_path;
}

}  // namespace triga::qairt
