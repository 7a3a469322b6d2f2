#include "server/model_pool.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/log.h"
#include "base/spelling.h"
#include "base/stopwatch.h"
#include "engine/model_loading.h"
#include "engine/options.h"
#include "engine/step_memory.h"
#include "platform/resources.h"
#include "server/api_error.h"
#include "server/memory_share.h"
#include "server/model_inputs.h"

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
    if (kind_of(error) == ErrorKind::kDevice)
      return std::make_exception_ptr(ApiError(503, "device_failed", message, "model"));
    return std::make_exception_ptr(ApiError(500, "model_load_failed", message, "model"));
  }
}

// One --stage-device is for the whole store, whose models have different encoders, or none.
void drop_absent_stages(LLMOptions& options) {
  auto& devices = options.parallel_config.stage_devices;
  if (devices.empty()) return;
  const std::optional<MediaUse> media = read_config(options).media;
  for (const MediaKind kind : {MediaKind::kImage, MediaKind::kAudio}) {
    if (!media || media->kind != kind) devices.erase(std::string(stage_name(kind)));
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

EngineLease ModelPool::acquire(const ModelSource& source, std::optional<PowerMode> power_mode,
                               Waiter waiter) {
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
    slot->power_mode = power_mode;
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
  LLMOptions options = options_for(source, options_);
  if (slot.power_mode) options.parallel_config.power_mode = name(*slot.power_mode);
  if (!source.is_main) drop_absent_stages(options);

  const size_t room = budget_ - std::min(budget_, main_bytes_);
  const MemoryShare share =
      plan_memory_share(options, room, kv_budget_ / (source.is_main ? kMainKvDivisor : kStoredKvDivisor));
  if (share.bytes > room) {
    throw ApiError(
        507, "model_too_large",
        fmt::format("{} needs {}, and the memory budget {} {}. Raise --memory-budget{}.", source.name,
                    format_bytes(share.bytes), main_bytes_ == 0 ? "is" : "leaves", format_bytes(room),
                    runtime_of(source.path) == Runtime::kQairt
                        ? ""
                        : ", or lower what it needs with --weight-dtype or --max-model-len"),
        "model");
  }
  if (!make_room(slot, share.bytes)) return nullptr;

  const Stopwatch watch;
  std::unique_ptr<EngineThread> engine = start_engine(options, share.cache);
  const EngineArgs& args = engine->args();
  const size_t bytes = engine->stats().memory_bytes + share.encoder_workspace +
                       args.kv_cache->costs().of(args.kv_cache->plan().sizes);
  log_info("loaded {} in {:.2f} s on {}: a context of {} tokens, in up to {}", source.name, watch.seconds(),
           args.model->describe_devices(), args.options.max_model_len, format_bytes(bytes));

  const std::lock_guard lock(mutex_);
  reserved_bytes_ = reserved_bytes_ - slot.reserved_bytes + bytes;
  slot.reserved_bytes = bytes;
  return engine;
}

// The budget knows nothing of a device's own memory. If that runs out, idle models give way all the same.
std::unique_ptr<EngineThread> ModelPool::start_engine(const LLMOptions& options, const CachePlan& share) {
  while (true) {
    try {
      EngineArgs args{.options = options};
      args.model = load_model(options);
      args.model->report_in(args.options);
      args.kv_cache = args.model->make_kv_cache(checked(args.options), share);
      return std::make_unique<EngineThread>(args);
    } catch (const Error& error) {
      std::unique_lock lock(mutex_);
      if (error.kind() != ErrorKind::kOutOfMemory || closed_ || !unload_one(lock)) throw;
    }
  }
}

// Reserves `bytes` for the slot. False if its waiters have all left first.
bool ModelPool::make_room(Slot& slot, size_t bytes) {
  const Stopwatch watch;
  std::unique_lock lock(mutex_);
  while (reserved_bytes_ + bytes > budget_) {
    std::erase_if(slot.waiters, [](const Waiter& waiter) { return waiter.has_left(); });
    if (slot.waiters.empty() || closed_) return false;

    size_t idle_bytes = 0;
    for (const Slot& other : slots_) idle_bytes += other.is_idle() ? other.reserved_bytes : 0;
    if (reserved_bytes_ - idle_bytes + bytes <= budget_) {
      unload_one(lock);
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

// The idle model that was used least recently. False if none is idle.
bool ModelPool::unload_one(std::unique_lock<std::mutex>& lock) {
  const auto age = [](const Slot& other) { return other.is_idle() ? other.last_use : UINT64_MAX; };
  const auto slot = std::ranges::min_element(slots_, {}, age);
  if (slot == slots_.end() || !slot->is_idle()) return false;
  Slot leaving = std::move(*slot);
  slots_.erase(slot);
  lock.unlock();
  leaving.engine.reset();
  log_info("unloaded {}, which was idle, to make room", leaving.source.name);
  lock.lock();
  reserved_bytes_ -= leaving.reserved_bytes;
  room_changed_.notify_all();
  return true;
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
