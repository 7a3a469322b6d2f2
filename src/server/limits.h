// What one client may ask of the server. docs/server.md lists these; server_options.h has those with a flag.
#pragma once

#include <cstddef>

#include "base/arithmetic.h"

namespace triga::server {

constexpr size_t kMaxHeaderBytes = 32 * kKiB;
constexpr size_t kMaxBodyBytes = 32 * kMiB;
constexpr size_t kMaxHeldBodyBytes = 256 * kMiB;  // of all the requests in progress
// Each of these that arrives earns its request another second beyond the timeout.
constexpr size_t kLeastBodyBytesPerSecond = 16 * kKiB;
constexpr size_t kMaxFormFields = 256;
constexpr size_t kMaxFormHeaderBytes = 8 * kKiB;  // of one field
constexpr size_t kMaxUnsentBytes = 8 * kMiB;      // of a stream whose client lags
// An idle connection, and a request that waits for memory, last this many of the client's timeouts.
constexpr int kPatienceInTimeouts = 4;

constexpr size_t kMaxChoices = 128;            // n
constexpr size_t kMaxRequestSequences = 2048;  // prompts times n
constexpr size_t kMaxListedTokens = 1024;      // in logit_bias or stop_token_ids, which each sequence copies
constexpr size_t kMaxHeldSequences = 8192;     // of all the requests in progress
constexpr size_t kMaxReplyLogprobs = 500'000;  // in a reply that is not streamed
// Patches and frames that all the requests in progress hold decoded, in about a kilobyte each. A small file
// can make many.
constexpr size_t kMaxHeldMediaRows = size_t{1} << 20;

}  // namespace triga::server
