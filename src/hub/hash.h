// The hub's two hashes, in lower-case hex and told apart by length: the SHA-256 of a large (LFS) file, and
// the Git blob id, a SHA-1, of any other.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace triga::hub {

bool is_git_id(std::string_view text);  // of a blob or a commit
bool is_sha256(std::string_view text);

class Hasher {
 public:
  static Hasher sha256();
  // Computes the same kind of hash as `hash`, for a file of `size` bytes.
  static Hasher like(std::string_view hash, uint64_t size);

  void update(std::string_view bytes);
  std::string finish();

 private:
  explicit Hasher(const char* algorithm);

  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

// False too if the file is absent or cannot be read.
bool file_matches(const std::filesystem::path& path, uint64_t size, std::string_view hash);

}  // namespace triga::hub
