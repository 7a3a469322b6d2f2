// What a tokenizer's files, and a text, may ask for.
#pragma once

#include <cstddef>

#include "base/arithmetic.h"

namespace triga::tokenization {

constexpr size_t kMaxFileBytes = 64 * kMiB;  // of tokenizer.json
constexpr size_t kMaxFileDepth = 32;
constexpr size_t kMaxTokens = 1'000'000;  // Gemma has 262,144
constexpr size_t kMaxMerges = 4'000'000;  // Gemma has 514,906
constexpr size_t kMaxTokenBytes = 4 * kKiB;
constexpr size_t kMaxSteps = 32;  // of a normaliser or a pre-tokenizer
constexpr size_t kMaxPatternBytes = 4 * kKiB;
constexpr size_t kMaxRepeatCount = 1024;  // the n of a pattern's {n}
constexpr size_t kMaxFramingTokens = 64;  // in a post-processor's template

constexpr size_t kMaxTextBytes = 16 * kMiB;
constexpr size_t kMaxNormalizerGrowth = 16;                // bytes out for each byte in; NFKD reaches 11
constexpr size_t kMaxNormalizedBytes = 3 * kMaxTextBytes;  // room for a text of spaces, written as "▁"

// The patterns of one encode may take kBasePatternSteps, and kPatternStepsPerByte for each byte searched.
constexpr size_t kBasePatternSteps = 20'000'000;
constexpr size_t kPatternStepsPerByte = 128;
constexpr size_t kMaxPatternMemory = 256 * kMiB;

}  // namespace triga::tokenization
