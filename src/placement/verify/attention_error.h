// The error model's terms for attention.
#pragma once

#include "placement/verify/oracle.h"
#include "placement/verify/uncertain.h"

namespace triga::verify {

// The rows are the tokens of `activations`. One that is not judged gets no finite variance.
// This adds the KV cache's own rounding.
Matrix attention_variance(const op::PagedAttention& op, const Uncertain& queries, const Uncertain& keys,
                          const Uncertain& values, const Activations& activations,
                          const Arithmetic& arithmetic, Oracle& oracle);
Matrix attention_variance(const op::DenseAttention& op, const Uncertain& queries, const Uncertain& keys,
                          const Uncertain& values, const Activations& activations,
                          const Arithmetic& arithmetic, Oracle& oracle);

}  // namespace triga::verify
