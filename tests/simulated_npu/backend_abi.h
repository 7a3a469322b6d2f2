// The tables through which ggml calls a back end. ggml keeps them in a header that it does not install, so
// their layout is repeated here, for API 2 (ggml 0.12) and API 3 (ggml 1.0).
#pragma once

#include <cstddef>

#include <ggml-backend.h>

using OptionalEntry = void (*)();  // one that the simulator leaves null

struct ggml_backend_buffer_type {
  const char* (*name)(ggml_backend_buffer_type_t);
  ggml_backend_buffer_t (*allocate)(ggml_backend_buffer_type_t, size_t bytes);
#if SIMULATED_NPU_API >= 3
  OptionalEntry allocate_many;
#endif
  size_t (*alignment)(ggml_backend_buffer_type_t);
  size_t (*largest_buffer)(ggml_backend_buffer_type_t);
  OptionalEntry padded_size;
#if SIMULATED_NPU_API >= 3
  OptionalEntry padded_size_of_many;
#endif
  bool (*is_host)(ggml_backend_buffer_type_t);

  ggml_backend_dev_t device;
  void* context;
};

struct BufferEntries {
  void (*free)(ggml_backend_buffer_t);
  void* (*base)(ggml_backend_buffer_t);
  OptionalEntry init_tensor;
  void (*fill)(ggml_backend_buffer_t, ggml_tensor*, uint8_t value, size_t offset, size_t bytes);
  void (*upload)(ggml_backend_buffer_t, ggml_tensor*, const void* from, size_t offset, size_t bytes);
  void (*download)(ggml_backend_buffer_t, const ggml_tensor*, void* to, size_t offset, size_t bytes);
  OptionalEntry strided_and_direct_copies[3];
  void (*clear)(ggml_backend_buffer_t, uint8_t value);
  OptionalEntry reset;
#if SIMULATED_NPU_API >= 3
  OptionalEntry batched_copies[3];
#endif
};

struct ggml_backend_buffer {
  BufferEntries entries;
  ggml_backend_buffer_type_t type;
  void* context;
  size_t bytes;
  ggml_backend_buffer_usage usage;
};

extern "C" ggml_backend_buffer_t ggml_backend_buffer_init(ggml_backend_buffer_type_t type,
                                                          BufferEntries entries, void* context, size_t bytes);

struct ggml_backend {
  ggml_guid_t guid;

  const char* (*name)(ggml_backend_t);
  void (*free)(ggml_backend_t);
  OptionalEntry async_copies[5];
  OptionalEntry synchronize;
  OptionalEntry plans[4];
  ggml_status (*compute)(ggml_backend_t, ggml_cgraph*);
  OptionalEntry events[2];
  OptionalEntry optimize;

  ggml_backend_dev_t device;
  void* context;
};

struct ggml_backend_device {
  const char* (*name)(ggml_backend_dev_t);
  const char* (*description)(ggml_backend_dev_t);
  void (*memory)(ggml_backend_dev_t, size_t* free, size_t* total);
  enum ggml_backend_dev_type (*type)(ggml_backend_dev_t);
  void (*properties)(ggml_backend_dev_t, ggml_backend_dev_props*);
  ggml_backend_t (*open)(ggml_backend_dev_t, const char* parameters);
  ggml_backend_buffer_type_t (*buffer_type)(ggml_backend_dev_t);
  OptionalEntry pinned_buffer_type;
  ggml_backend_buffer_t (*wrap_host_memory)(ggml_backend_dev_t, void* memory, size_t bytes, size_t largest);
  bool (*supports_op)(ggml_backend_dev_t, const ggml_tensor*);
  bool (*supports_buffer_type)(ggml_backend_dev_t, ggml_backend_buffer_type_t);
  OptionalEntry wants_op;
  OptionalEntry events[3];

  ggml_backend_reg_t registry;
  void* context;
};

struct ggml_backend_reg {
  int api_version;

  const char* (*name)(ggml_backend_reg_t);
  size_t (*device_count)(ggml_backend_reg_t);
  ggml_backend_dev_t (*device)(ggml_backend_reg_t, size_t index);
  void* (*extension)(ggml_backend_reg_t, const char* name);

  void* context;
};
