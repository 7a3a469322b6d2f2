#pragma once

namespace triga::gpu {

// What is made of two values. But for the first, each is the op of that name.
enum class Combination { kFirst, kAdd, kMultiply, kSwiGlu, kGeGlu, kSigmoidGate };

// What is made of one value. But for the first, each is the op of that name.
enum class Activation { kNone, kGelu, kGeluTanh };

}  // namespace triga::gpu
