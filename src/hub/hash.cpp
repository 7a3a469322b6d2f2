#include "hub/hash.h"

#include <array>

#include <openssl/evp.h>

#include "base/error.h"
#include "base/log.h"
#include "platform/file_stream.h"

namespace triga::hub {
namespace {

bool is_hex(std::string_view text) {
  return text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace

bool is_git_id(std::string_view text) { return text.size() == 40 && is_hex(text); }
bool is_sha256(std::string_view text) { return text.size() == 64 && is_hex(text); }

Hasher::Hasher(const char* algorithm) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (!context_ || EVP_DigestInit_ex(context_.get(), EVP_get_digestbyname(algorithm), nullptr) != 1) {
    fail(ErrorKind::kUnsupported, "this system's OpenSSL does not compute {}", algorithm);
  }
}

Hasher Hasher::sha256() { return Hasher("SHA256"); }

Hasher Hasher::like(std::string_view hash, uint64_t size) {
  if (!is_git_id(hash)) return sha256();
  Hasher hasher("SHA1");
  hasher.update(fmt::format("blob {}", size) + '\0');
  return hasher;
}

void Hasher::update(std::string_view bytes) {
  TRIGA_CHECK(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
}

std::string Hasher::finish() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  TRIGA_CHECK(EVP_DigestFinal_ex(context_.get(), digest.data(), &size) == 1);
  std::string hex;
  for (unsigned i = 0; i < size; ++i) hex += fmt::format("{:02x}", digest[i]);
  return hex;
}

bool file_matches(const std::filesystem::path& path, uint64_t size, std::string_view hash) {
  std::error_code absent;
  if (std::filesystem::file_size(path, absent) != size || absent) return false;
  Hasher hasher = Hasher::like(hash, size);
  try {
    read_in_chunks(path, [&](std::string_view bytes) { hasher.update(bytes); });
  } catch (const Error& error) {
    log_debug("{}", error.what());
    return false;
  }
  return hasher.finish() == hash;
}

}  // namespace triga::hub
