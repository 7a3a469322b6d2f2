#include "formats/ggml_type.h"

#include <algorithm>
#include <array>

namespace triga {
namespace {

constexpr auto kGgmlTypes = std::to_array<GgmlType>({
    {0, {"F32", 1, 4}, DType::kF32},
    {1, {"F16", 1, 2}, DType::kF16},
    {30, {"BF16", 1, 2}, DType::kBF16},
    {8, {"Q8_0", 32, 34}, DType::kQ8_0},
    {2, {"Q4_0", 32, 18}, DType::kQ4_0},
    {3, {"Q4_1", 32, 20}, DType::kQ4_1},
    {14, {"Q6_K", 256, 210}, DType::kQ6_K},
    {6, {"Q5_0", 32, 22}, DType::kQ5_0},
    {7, {"Q5_1", 32, 24}, DType::kQ5_1},
    {9, {"Q8_1", 32, 36}},
    {10, {"Q2_K", 256, 84}, DType::kQ2_K},
    {11, {"Q3_K", 256, 110}, DType::kQ3_K},
    {12, {"Q4_K", 256, 144}, DType::kQ4_K},
    {13, {"Q5_K", 256, 176}, DType::kQ5_K},
    {15, {"Q8_K", 256, 292}},
    {16, {"IQ2_XXS", 256, 66}},
    {17, {"IQ2_XS", 256, 74}},
    {18, {"IQ3_XXS", 256, 98}},
    {19, {"IQ1_S", 256, 50}},
    {20, {"IQ4_NL", 32, 18}, DType::kIQ4_NL},
    {21, {"IQ3_S", 256, 110}},
    {22, {"IQ2_S", 256, 82}},
    {23, {"IQ4_XS", 256, 136}, DType::kIQ4_XS},
    {24, {"I8", 1, 1}},
    {25, {"I16", 1, 2}},
    {26, {"I32", 1, 4}},
    {27, {"I64", 1, 8}},
    {28, {"F64", 1, 8}},
    {29, {"IQ1_M", 256, 56}},
    {34, {"TQ1_0", 256, 54}},
    {35, {"TQ2_0", 256, 66}},
    {39, {"MXFP4", 32, 17}},
    {40, {"NVFP4", 64, 36}},
    {41, {"Q1_0", 128, 18}},
    {42, {"Q2_0", 64, 18}},
    {43, {"F8_E4M3", 1, 1}},
});

}  // namespace

std::span<const GgmlType> ggml_types() { return kGgmlTypes; }

const GgmlType* find_ggml_type(uint32_t id) {
  const auto found = std::ranges::find(kGgmlTypes, id, &GgmlType::id);
  return found == kGgmlTypes.end() ? nullptr : &*found;
}

}  // namespace triga
