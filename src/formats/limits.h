// The most that a model's files may ask for. Each limit is checked before memory is taken for it.
#pragma once

#include <cstddef>

#include "base/arithmetic.h"

namespace triga {

constexpr size_t kMaxTensors = 262'144;
constexpr size_t kMaxTensorRank = 8;
constexpr size_t kMaxWeightFiles = 4'096;  // shards of a folder, or parts of a GGUF

constexpr size_t kMaxSafetensorsHeaderBytes = 32 * kMiB;

constexpr size_t kMaxGgufHeaderBytes = 256 * kMiB;
constexpr size_t kMaxGgufKeys = 65'536;
constexpr size_t kMaxGgufArrayLength = 4'194'304;
constexpr size_t kMaxGgufAlignment = kMiB;

constexpr size_t kMaxLayers = 1'024;
constexpr size_t kMaxHeads = 1'024;
constexpr size_t kMaxHeadDim = 1'024;
constexpr size_t kMaxHiddenSize = 65'536;
constexpr size_t kMaxIntermediateSize = 524'288;
constexpr size_t kMaxExperts = 1'024;
constexpr size_t kMaxConvTaps = 64;
constexpr size_t kMaxVocabSize = 2'097'152;
constexpr size_t kMaxContextLength = 134'217'728;
constexpr size_t kMaxEosTokens = 1'024;

constexpr size_t kMaxPatchSize = 128;   // pixels on a side
constexpr size_t kMaxTileSize = 4'096;  // likewise
constexpr size_t kMaxResizedPixels = 67'108'864;
constexpr size_t kMaxPatches = 262'144;  // in one run of an encoder
constexpr size_t kMaxMerge = 16;         // patches on a side of a token
constexpr size_t kMaxTilesASide = 32;
constexpr size_t kMaxPatchFrames = 16;

constexpr size_t kMaxBundleShards = 64;
constexpr size_t kMaxGraphSizes = 64;  // the graphs of one shard
constexpr size_t kMaxGraphRows = 4'096;
constexpr size_t kMaxGraphContext = 1'048'576;
constexpr size_t kMaxGraphTensors = 4'096;  // inputs, or outputs
constexpr size_t kMaxGraphTensorBytes = 2 * kGiB;
constexpr size_t kMaxGraphNameBytes = kKiB;  // of a graph or a tensor

constexpr size_t kMaxPolicyCameras = 16;
constexpr size_t kMaxCameraSide = 65'536;
constexpr size_t kMaxJoints = 1'024;  // values in a state or an action, with their padding
constexpr size_t kMaxChunkSteps = 1'024;
constexpr size_t kMaxFlowSteps = 1'024;
constexpr size_t kMaxTaskTokens = 4'096;

}  // namespace triga
