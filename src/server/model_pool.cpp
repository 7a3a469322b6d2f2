#include "server/model_pool.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/log.h"
#include "base/spelling.h"
#include "base/stopwatch.h"
#include "engine/step_memory.h"
#include "platform/resources.h"
#include "server/api_error.h"
#include "server/memory_share.h"

namespace triga::server {
namespace {

using namespace std::chrono_literals;

// The most of the budget that one KV cache takes unasked is 1 in so many.
constexpr size_t kMainKvDivisor = 2;
constexpr size_t kStoredKvDivisor = 4;

// Whatever stops a load is the server's trouble, and not the request's.
std::exception_ptr as_load_failure(const std::string& name, const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const ApiError& error) {
    log_warning("{}", error.what());
    return failure;
  } catch (const std::exception& error) {
    const std::string message = fmt::format("cannot load {}: {}", name, error.what());
    log_warning("{}", message);
    return std::make_exception_ptr(ApiError(500, "model_load_failed", message, "model"));
  }
}

}  // namespace

ModelPool::ModelPool(LLMOptions options, size_t budget, double patience)
    : options_(std::move(options)),
      budget_(budget),
      kv_budget_(std::min(budget, available_memory())),
      patience_(patience) {}

void ModelPool::load_main(const ModelSource& source) {
  Slot& slot = slots_.emplace_back(Slot{.source = source, .leases = 1});
  slot.engine = load(slot);
  main_bytes_ = slot.reserved_bytes;
}

EngineLease ModelPool::acquire(const ModelSource& source, Waiter waiter) {
  std::unique_lock lock(mutex_);
  if (closed_) return nullptr;
  auto slot = std::ranges::find(slots_, source, &Slot::source);
  if (slot != slots_.end() && slot->engine) {
    ++slot->leases;
    lock.unlock();
    return lease(*slot);
  }
  if (slot == slots_.end()) {
    std::erase_if(loads_, [](const auto& done) { return done.wait_for(0s) == std::future_status::ready; });
    loads_.reserve(loads_.size() + 1);
    Slots fresh(1);  // joins the others only once it has a thread
    slot = fresh.begin();
    slot->source = source;
    loads_.push_back(std::async(std::launch::async, [this, slot] { load_for_waiters(slot); }));
    slots_.splice(slots_.end(), fresh);
  }
  slot->waiters.push_back(std::move(waiter));
  return nullptr;
}

// For a lease that has been counted.
EngineLease ModelPool::lease(Slot& slot) {
  return {slot.engine.get(), [this, &slot](EngineThread*) {
            const std::lock_guard lock(mutex_);
            slot.last_use = ++uses_;
            if (--slot.leases == 0) room_changed_.notify_all();
          }};
}

void ModelPool::load_for_waiters(Slots::iterator slot) {
  std::unique_ptr<EngineThread> engine;
  std::exception_ptr failure;
  std::unique_lock lock(mutex_);
  while (!engine && !failure && !slot->waiters.empty() && !closed_) {
    lock.unlock();
    try {
      engine = load(*slot);
    } catch (...) {
      failure = as_load_failure(slot->source.name, std::current_exception());
    }
    lock.lock();
  }

  const std::vector<Waiter> waiters = std::exchange(slot->waiters, {});
  room_changed_.notify_all();
  if (engine) {
    slot->engine = std::move(engine);
    slot->leases = waiters.size();
    slot->last_use = ++uses_;
    lock.unlock();
    for (const Waiter& waiter : waiters) waiter.ready(lease(*slot));
    return;
  }
  // A failure is not remembered: the next request tries again.
  reserved_bytes_ -= slot->reserved_bytes;
  slots_.erase(slot);
  lock.unlock();
  if (!failure) return;
  for (const Waiter& waiter : waiters) waiter.failed(failure);
}

// Null if no one wants it any more.
std::unique_ptr<EngineThread> ModelPool::load(Slot& slot) {
  const ModelSource& source = slot.source;
  LLMOptions options = options_;
  options.model = source.path.string();
  if (!options_.model.empty() && !source.is_main) {  // these were meant for the main model
    options.chat_template.clear();
    options.weight_file.clear();
  }

  const size_t room = budget_ - std::min(budget_, main_bytes_);
  const MemoryShare share =
      plan_memory_share(options, room, kv_budget_ / (source.is_main ? kMainKvDivisor : kStoredKvDivisor));
  if (share.bytes > room) {
    throw ApiError(
        507, "model_too_large",
        fmt::format("{} needs {}, and the memory budget {} {}. Raise --memory-budget, or lower what it needs "
                    "with --weight-dtype or --max-model-len.",
                    source.name, format_bytes(share.bytes), main_bytes_ == 0 ? "is" : "leaves",
                    format_bytes(room)),
        "model");
  }
  if (!make_room(slot, share.bytes)) return nullptr;

  const Stopwatch watch;
  options.kv_num_blocks = share.kv_blocks;
  auto engine = std::make_unique<EngineThread>(EngineArgs{.options = std::move(options)});
  const EngineArgs& args = engine->args();
  const size_t bytes = engine->stats().memory_bytes + share.kv_blocks * args.kv_cache->block_bytes;
  const DeviceInfo& device = args.model->placed().device().info();
  log_info("loaded {} in {:.2f} s on {} ({}): a context of {} tokens, in up to {}", source.name,
           watch.seconds(), device.id, device.description, args.options.max_model_len, format_bytes(bytes));

  const std::lock_guard lock(mutex_);
  reserved_bytes_ = reserved_bytes_ - slot.reserved_bytes + bytes;
  slot.reserved_bytes = bytes;
  return engine;
}

// Reserves `bytes` for the slot. False if its waiters have all left first.
bool ModelPool::make_room(Slot& slot, size_t bytes) {
  const auto is_idle = [](const Slot& other) { return other.engine && other.leases == 0; };
  const Stopwatch watch;
  std::unique_lock lock(mutex_);
  while (reserved_bytes_ + bytes > budget_) {
    std::erase_if(slot.waiters, [](const Waiter& waiter) { return waiter.has_left(); });
    if (slot.waiters.empty() || closed_) return false;

    size_t idle_bytes = 0;
    for (const Slot& other : slots_) idle_bytes += is_idle(other) ? other.reserved_bytes : 0;
    if (reserved_bytes_ - idle_bytes + bytes <= budget_) {
      const auto age = [&](const Slot& other) { return is_idle(other) ? other.last_use : UINT64_MAX; };
      unload(std::ranges::min_element(slots_, {}, age), lock);
    } else if (watch.seconds() < patience_) {
      room_changed_.wait_for(lock, 100ms);  // a waiter that leaves does not wake us
    } else {
      throw ApiError(503, "server_busy",
                     fmt::format("{} needs {}, and busy models have held the memory budget of {} for {} s",
                                 slot.source.name, format_bytes(bytes), format_bytes(budget_), patience_));
    }
  }
  reserved_bytes_ += bytes;
  slot.reserved_bytes = bytes;
  return true;
}

void ModelPool::unload(Slots::iterator slot, std::unique_lock<std::mutex>& lock) {
  Slot leaving = std::move(*slot);
  slots_.erase(slot);
  lock.unlock();
  leaving.engine.reset();
  log_info("unloaded {}, which was idle, to make room", leaving.source.name);
  lock.lock();
  reserved_bytes_ -= leaving.reserved_bytes;
  room_changed_.notify_all();
}

std::vector<LoadedModel> ModelPool::loaded() const {
  const std::lock_guard lock(mutex_);
  std::vector<LoadedModel> models;
  for (const Slot& slot : slots_) {
    if (slot.engine) models.push_back({slot.source.name, slot.engine->stats(), slot.reserved_bytes});
  }
  return models;
}

void ModelPool::close() {
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    room_changed_.notify_all();
  }
  loads_.clear();  // waits for them
  for (Slot& slot : slots_) slot.engine.reset();
}

}  // namespace triga::server
