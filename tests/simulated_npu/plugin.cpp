// What ggml sees when it loads the plug-in: a registry, named as the real chip's is, and its devices.

#include <deque>
#include <string_view>

#include "simulated_npu/event_log.h"
#include "simulated_npu/faults.h"
#include "simulated_npu/settings.h"
#include "simulated_npu/stream.h"
#include "simulated_npu/support.h"

namespace npu {
namespace {

struct Board {
  Board();

  ggml_backend_reg registry;
  std::string description;
  std::deque<Session> sessions;
};

bool is_hexagon() { return settings().chip == Chip::kHtp; }

Board& board_of(ggml_backend_reg_t registry) { return *static_cast<Board*>(registry->context); }
Session& session_of(ggml_backend_dev_t device) { return *static_cast<Session*>(device->context); }

void report_memory(ggml_backend_dev_t device, size_t* free, size_t* total) {
  *total = settings().tells_memory ? settings().memory : 0;
  *free = settings().tells_memory ? *total - session_of(device).bytes_in_use : 0;
}

void report_properties(ggml_backend_dev_t device, ggml_backend_dev_props* properties) {
  *properties = {};
  properties->name = device->name(device);
  properties->description = device->description(device);
  properties->type = device->type(device);
  properties->caps.buffer_from_host_ptr = device->wrap_host_memory != nullptr;
  report_memory(device, &properties->memory_free, &properties->memory_total);
}

ggml_backend_buffer_t wrap_host_memory(ggml_backend_dev_t device, void* memory, size_t bytes,
                                       size_t /*largest*/) {
  Record().text("device", session_of(device).name).number("bytes", bytes).log_as("wrap");
  return ggml_backend_cpu_buffer_from_ptr(memory, bytes);
}

ggml_backend_device device_for(Session& session, Board& board) {
  return {
      .name = [](ggml_backend_dev_t device) { return session_of(device).name.c_str(); },
      .description = [](ggml_backend_dev_t device) { return board_of(device->registry).description.c_str(); },
      .memory = report_memory,
      // ggml has no type for an NPU, and Hexagon calls itself a GPU.
      .type =
          [](ggml_backend_dev_t) {
            return is_hexagon() ? GGML_BACKEND_DEVICE_TYPE_GPU : GGML_BACKEND_DEVICE_TYPE_ACCEL;
          },
      .properties = report_properties,
      .open = [](ggml_backend_dev_t device, const char*) { return open_stream(session_of(device)); },
      .buffer_type = [](ggml_backend_dev_t device) { return &session_of(device).plain; },
      .wrap_host_memory = is_hexagon() ? nullptr : wrap_host_memory,
      .supports_op = [](ggml_backend_dev_t device,
                        const ggml_tensor* op) { return supports(session_of(device), op); },
      .supports_buffer_type =
          [](ggml_backend_dev_t device, ggml_backend_buffer_type_t type) {
            return can_reach(session_of(device), type);
          },
      .registry = &board.registry,
      .context = &session,
  };
}

ggml_backend_buffer_type_t* extra_buffer_types(ggml_backend_dev_t device) {
  return session_of(device).extra_types;
}

void* find_extension(ggml_backend_reg_t /*registry*/, const char* name) {
  const std::string_view asked = name;
  if (asked == "ggml_backend_dev_get_extra_bufts" && settings().repack) {
    return reinterpret_cast<void*>(extra_buffer_types);
  }
  if (asked == "ggml_backend_last_call_times" && !is_hexagon())
    return reinterpret_cast<void*>(last_call_times);
  return nullptr;
}

Board::Board()
    : registry{
          .api_version = settings().api_version,
          .name = [](ggml_backend_reg_t) { return is_hexagon() ? "HTP" : "ORK"; },
          .device_count = [](ggml_backend_reg_t self) { return board_of(self).sessions.size(); },
          .device = [](ggml_backend_reg_t self,
                       size_t index) { return &board_of(self).sessions.at(index).device; },
          .extension = find_extension,
          .context = this,
      },
      description((is_hexagon() ? "Simulated Hexagon, driver " : "Simulated Rockchip NPU, driver ") +
                  settings().driver) {
  Record()
      .text("power_mode", environment("GGML_HEXAGON_POWER_MODE"))
      .text("adsp_library_path", environment("ADSP_LIBRARY_PATH"))
      .log_as("register");
  fail_at_registration();
  for (const std::string& name : settings().devices) {
    Session& session = sessions.emplace_back(name);
    session.device = device_for(session, *this);
  }
}

}  // namespace
}  // namespace npu

extern "C" [[gnu::visibility("default")]] ggml_backend_reg_t ggml_backend_init() {
  static auto& board = *new npu::Board;  // ggml has no call that ends a registry
  return &board.registry;
}
