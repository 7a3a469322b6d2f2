#pragma once

#include <string>
#include <string_view>

namespace triga::tokenization {

// Rewrites a pattern from Oniguruma's dialect, which tokenizer.json uses, to PCRE2's. A construct that is not
// known to mean the same in both is refused (kUnsupported). The result has a callout after every repeat and
// group, which are the places that backtracking returns to, so that a matcher can count its work.
std::string translate_to_pcre2(std::string_view pattern);

}  // namespace triga::tokenization
