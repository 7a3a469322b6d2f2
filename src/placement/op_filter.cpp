#include "placement/op_filter.h"

#include <array>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/error.h"

namespace triga {
namespace {

std::string describe_failure(int code) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(code, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

}  // namespace

OpFilter::OpFilter(std::string_view pattern) {
  if (pattern.empty()) return;
  int failure = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(),
                                   PCRE2_ANCHORED | PCRE2_ENDANCHORED, &failure, &offset, nullptr);
  if (code == nullptr) {
    fail(ErrorKind::kInvalidArgument, "the op filter {} is no regular expression: {}, at offset {}",
         quote(pattern), describe_failure(failure), offset);
  }
  code_ = std::shared_ptr<pcre2_code>(code, pcre2_code_free);
}

bool OpFilter::matches(std::string_view text) const {
  if (!code_) return false;
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const int result =
      pcre2_match(static_cast<const pcre2_code*>(code_.get()), reinterpret_cast<PCRE2_SPTR>(text.data()),
                  text.size(), 0, 0, match.get(), nullptr);
  if (result < PCRE2_ERROR_NOMATCH) {
    fail(ErrorKind::kInvalidArgument, "the op filter cannot be matched against {}: {}", text,
         describe_failure(result));
  }
  return result >= 0;
}

}  // namespace triga
