#include "simulated_npu/memory.h"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include <sys/mman.h>

#include "simulated_npu/event_log.h"
#include "simulated_npu/pace.h"
#include "simulated_npu/settings.h"

namespace npu {
namespace {

constexpr size_t kCacheLine = 128;
constexpr size_t kLargestBuffer = size_t{1} << 30;
constexpr size_t kLargestDirtyBuffer = size_t{32} << 20;  // to dirty larger ones would slow the tests

struct Range {
  std::byte* begin;
  std::byte* end;

  bool overlaps(Range other) const { return begin < other.end && other.begin < end; }
};

struct Allocation {
  std::byte* storage;
  std::byte* address;  // what ggml is told; the storage itself if the host may use it
  std::vector<Range> unflushed;
};

bool shares_host_memory() { return settings().chip == Chip::kOrk; }
bool keeps_contents() { return shares_host_memory() || !settings().timing_only; }

Session& session_of(ggml_backend_buffer_type_t type) { return *static_cast<Session*>(type->context); }
Allocation& allocation_of(ggml_backend_buffer_t buffer) { return *static_cast<Allocation*>(buffer->context); }

Range range_of(const ggml_tensor* tensor) { return {locate(tensor), locate(tensor) + ggml_nbytes(tensor)}; }

std::byte* map_pages(size_t bytes, int protection) {
  void* pages = mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  GGML_ASSERT(pages != MAP_FAILED);
  return static_cast<std::byte*>(pages);
}

Record describe(ggml_backend_buffer_type_t type, size_t bytes) {
  const Session& session = session_of(type);
  return Record()
      .text("device", session.name)
      .number("bytes", bytes)
      .flag("repack", type == &session.repack)
      .number("in_use", session.bytes_in_use);
}

void free_buffer(ggml_backend_buffer_t buffer) {
  const Allocation* allocation = &allocation_of(buffer);
  munmap(allocation->storage, buffer->bytes);
  if (allocation->address != allocation->storage) munmap(allocation->address, buffer->bytes);
  delete allocation;
  session_of(buffer->type).bytes_in_use -= buffer->bytes;
  describe(buffer->type, buffer->bytes).log_as("free");
}

void fill(ggml_backend_buffer_t /*buffer*/, ggml_tensor* tensor, uint8_t value, size_t offset, size_t bytes) {
  if (keeps_contents()) std::memset(locate(tensor) + offset, value, bytes);
}

void clear(ggml_backend_buffer_t buffer, uint8_t value) {
  std::byte* storage = allocation_of(buffer).storage;
  if (value == 0) {
    madvise(storage, buffer->bytes, MADV_DONTNEED);
  } else if (keeps_contents()) {
    std::memset(storage, value, buffer->bytes);
  }
}

void upload(ggml_backend_buffer_t buffer, ggml_tensor* tensor, const void* from, size_t offset,
            size_t bytes) {
  const double done = now() + copy_seconds(bytes);
  if (is_repacked(tensor) && ggml_is_quantized(tensor->type) && bytes != ggml_nbytes(tensor)) {
    GGML_ABORT("simulated NPU: %s can only be repacked whole", tensor->name);
  }
  if (keeps_contents()) std::memcpy(locate(tensor) + offset, from, bytes);
  set_unflushed(tensor, false);
  if (logging()) {
    const size_t digest = std::hash<std::string_view>()({static_cast<const char*>(from), bytes});
    describe(buffer->type, bytes).tensor(tensor).number("digest", digest).log_as("upload");
  }
  wait_until(done);
}

void drop_unflushed_lines(const Allocation& allocation, Range read, std::byte* copy) {
  for (const Range range : allocation.unflushed) {
    for (std::byte* at = std::max(range.begin, read.begin); at < std::min(range.end, read.end); ++at) {
      if ((at - range.begin) / kCacheLine % 2 == 0) copy[at - read.begin] = {};
    }
  }
}

void download(ggml_backend_buffer_t buffer, const ggml_tensor* tensor, void* to, size_t offset,
              size_t bytes) {
  const double done = now() + copy_seconds(bytes);
  if (keeps_contents()) {
    std::byte* from = locate(tensor) + offset;
    std::memcpy(to, from, bytes);
    drop_unflushed_lines(allocation_of(buffer), {from, from + bytes}, static_cast<std::byte*>(to));
  } else {
    std::memset(to, 0, bytes);
  }
  if (logging()) describe(buffer->type, bytes).tensor(tensor).log_as("download");
  wait_until(done);
}

ggml_backend_buffer_t allocate(ggml_backend_buffer_type_t type, size_t bytes) {
  Session& session = session_of(type);
  if (session.bytes_in_use.fetch_add(bytes) + bytes > settings().memory) {
    session.bytes_in_use -= bytes;
    describe(type, bytes).log_as("out_of_memory");
    return nullptr;
  }
  describe(type, bytes).log_as("allocate");

  std::byte* storage = map_pages(bytes, PROT_READ | PROT_WRITE);
  // A device's memory does not start as zeros. These are NaNs.
  if (keeps_contents() && bytes <= kLargestDirtyBuffer) std::memset(storage, 0xff, bytes);
  const BufferEntries entries{
      .free = free_buffer,
      .base = [](ggml_backend_buffer_t buffer) -> void* { return allocation_of(buffer).address; },
      .fill = fill,
      .upload = upload,
      .download = download,
      .clear = clear,
  };
  std::byte* address = shares_host_memory() ? storage : map_pages(bytes, PROT_NONE);
  return ggml_backend_buffer_init(type, entries, new Allocation{storage, address}, bytes);
}

ggml_backend_buffer_type buffer_type_for(Session& session) {
  return {
      .name =
          [](ggml_backend_buffer_type_t type) {
            const Session& owner = session_of(type);
            return (type == &owner.repack ? owner.repack_name : owner.name).c_str();
          },
      .allocate = allocate,
      .alignment = [](ggml_backend_buffer_type_t) { return kCacheLine; },
      .largest_buffer = [](ggml_backend_buffer_type_t) { return kLargestBuffer; },
      .is_host = [](ggml_backend_buffer_type_t) { return shares_host_memory(); },
      .device = &session.device,
      .context = &session,
  };
}

// Null if the tensor is in memory that the host allocated.
Allocation* find_allocation(const ggml_tensor* tensor) {
  ggml_backend_buffer_t buffer = buffer_of(tensor);
  if (buffer == nullptr) GGML_ABORT("simulated NPU: %s has no buffer", tensor->name);
  return buffer->type->allocate == allocate ? &allocation_of(buffer) : nullptr;
}

}  // namespace

Session::Session(std::string id)
    : name(std::move(id)),
      repack_name(name + "-REPACK"),
      plain(buffer_type_for(*this)),
      repack(buffer_type_for(*this)) {}

bool can_reach(const Session& session, ggml_backend_buffer_type_t type) {
  return shares_host_memory() ? ggml_backend_buft_is_host(type) : type->context == &session;
}

ggml_backend_buffer_t buffer_of(const ggml_tensor* tensor) {
  return (tensor->view_src != nullptr ? tensor->view_src : tensor)->buffer;
}

bool is_repacked(const ggml_tensor* tensor) {
  ggml_backend_buffer_t buffer = buffer_of(tensor);
  if (buffer == nullptr || buffer->type->allocate != allocate) return false;
  return buffer->type == &session_of(buffer->type).repack;
}

std::byte* locate(const ggml_tensor* tensor) {
  auto* address = static_cast<std::byte*>(tensor->data);
  const Allocation* allocation = find_allocation(tensor);
  if (allocation == nullptr) return address;
  const std::byte* end = allocation->address + buffer_of(tensor)->bytes;
  if (address < allocation->address || address + ggml_nbytes(tensor) > end) {
    GGML_ABORT("simulated NPU: %s lies outside its buffer", tensor->name);
  }
  return allocation->storage + (address - allocation->address);
}

void set_unflushed(const ggml_tensor* tensor, bool unflushed) {
  Allocation* allocation = find_allocation(tensor);
  if (allocation == nullptr) return;
  const Range written = range_of(tensor);
  std::erase_if(allocation->unflushed, [&](Range range) { return range.overlaps(written); });
  if (unflushed) allocation->unflushed.push_back(written);
}

bool is_unflushed(const ggml_tensor* tensor) {
  const Allocation* allocation = find_allocation(tensor);
  if (allocation == nullptr) return false;
  const Range read = range_of(tensor);
  return std::ranges::any_of(allocation->unflushed, [&](Range range) { return range.overlaps(read); });
}

}  // namespace npu
