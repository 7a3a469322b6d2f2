// What a tokenizer's files, and a text, may ask for. Each comment gives the most that real models bring.
#pragma once

#include <cstddef>

#include "base/arithmetic.h"

namespace triga::tokenization {

constexpr size_t kMaxFileBytes = 64 * kMiB;    // tokenizer.json; Gemma 3 has 32 MiB
constexpr size_t kMaxFileDepth = 32;           // 8
constexpr size_t kMaxTokens = 1'000'000;       // 262,145
constexpr size_t kMaxMerges = 4'000'000;       // 514,906
constexpr size_t kMaxTokenBytes = 4 * kKiB;    // 1,024
constexpr size_t kMaxSteps = 32;               // of a normaliser or a pre-tokenizer; 7
constexpr size_t kMaxPatternBytes = 4 * kKiB;  // under 1,000
constexpr size_t kMaxRepeatCount = 1024;       // the n of a pattern's {n}; 512
constexpr size_t kMaxFramingTokens = 64;       // what a post-processor adds; 2

constexpr size_t kMaxTextBytes = 32 * kMiB;
constexpr size_t kMaxNormalizerGrowth = 16;  // bytes out for each byte in; NFKD reaches 11
constexpr size_t kMaxNormalizedBytes =
    3 * kMaxTextBytes;  // room for every byte to be a space, written as "▁"

// The patterns of one encode may take kBasePatternSteps, and kPatternStepsPerByte for each byte searched.
constexpr size_t kBasePatternSteps = 20'000'000;
constexpr size_t kPatternStepsPerByte = 128;  // under 10
constexpr size_t kMaxPatternMemory = 256 * kMiB;

}  // namespace triga::tokenization
