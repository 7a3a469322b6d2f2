#include "capi/returned.h"

#include <mutex>
#include <string>
#include <unordered_map>

#include "base/utf8.h"

namespace triga::capi {
namespace {

struct Outstanding {
  std::mutex mutex;
  std::unordered_map<const void*, Returned> results;
  Reusable::Lent lent;
};

// Never destroyed, as other threads may free results while the process ends.
Outstanding& outstanding() {
  static Outstanding& instance = *new Outstanding;
  return instance;
}

}  // namespace

triga_string Returned::string(std::string_view text) {
  if (text.empty()) return {"", 0};
  const std::string& kept = *keep(replace_invalid_utf8(text));
  return {kept.c_str(), kept.size()};
}

void Returned::register_as(const void* root) {
  const std::lock_guard lock(outstanding().mutex);
  outstanding().results.emplace(root, std::move(*this));
}

void Reusable::lend(const std::shared_ptr<Reusable>& result, const void* root) {
  const std::lock_guard lock(outstanding().mutex);
  if (result->entry_) {
    result->entry_.key() = root;
    result->entry_.mapped() = result;
    outstanding().lent.insert(std::move(result->entry_));
  } else {
    outstanding().lent.emplace(root, result);
  }
}

void Reusable::end_loan(const void* root) {
  const std::lock_guard lock(outstanding().mutex);
  Lent::node_type entry = outstanding().lent.extract(root);
  if (!entry) return;
  const std::shared_ptr<Reusable> result = std::move(entry.mapped());
  result->entry_ = std::move(entry);
  result->give_back();
}

}  // namespace triga::capi

void triga_free(const void* returned) {
  using namespace triga::capi;
  Reusable::end_loan(returned);
  const std::lock_guard lock(outstanding().mutex);
  outstanding().results.erase(returned);
}
