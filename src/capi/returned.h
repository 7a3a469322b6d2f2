// Results that belong to the caller until triga_free.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "triga/triga.h"

namespace triga::capi {

// Owns all the parts of one result.
class Returned {
 public:
  template <class Value>
  const Value* keep(Value value) {
    auto owned = std::make_shared<const Value>(std::move(value));
    parts_.push_back(owned);
    return owned.get();
  }

  template <class Item>
  const Item* array(std::vector<Item> items) {
    return items.empty() ? nullptr : keep(std::move(items))->data();
  }

  // An array of convert(item), for each item.
  template <class Items, class Convert>
  auto array(const Items& items, const Convert& convert) {
    std::vector<decltype(convert(*items.begin()))> converted;
    converted.reserve(items.size());
    for (const auto& item : items) converted.push_back(convert(item));
    return array(std::move(converted));
  }

  triga_string string(std::string_view text);

  // `root` is one of the parts. Freeing it frees them all.
  template <class Value>
  const Value* hand_over(const Value* root) {
    register_as(root);
    return root;
  }

 private:
  void register_as(const void* root);

  std::vector<std::shared_ptr<const void>> parts_;
};

// The base of a result that triga_free gives back to be filled again, so that calls in a loop allocate
// nothing.
class Reusable {
 public:
  using Lent = std::map<const void*, std::shared_ptr<Reusable>>;

  // False if a call or a caller has it.
  bool try_take() { return !is_taken_.exchange(true); }
  void give_back() { is_taken_ = false; }

  // `root` is a member of `result`, which was taken. Freeing it gives the result back.
  static void lend(const std::shared_ptr<Reusable>& result, const void* root);
  // Does nothing if `root` is not lent.
  static void end_loan(const void* root);

 private:
  std::atomic<bool> is_taken_ = false;
  Lent::node_type entry_;  // between loans
};

}  // namespace triga::capi
