#include "devices/ggml/attention_forms.h"

namespace triga::bridge {

ggml_tensor* AttentionForms::flash(ggml_tensor* q, const KvTensors& kv, ggml_tensor* mask) const {
  return named(summed_in_f32(ggml_flash_attn_ext(arena.get(), q, kv.keys, kv.values, mask, scale,
                                                 /*max_bias=*/0, /*logit_softcap=*/0)),
               name);
}

ggml_tensor* AttentionForms::by_products(ggml_tensor* q, const KvTensors& kv, ggml_tensor* mask) const {
  ggml_context* context = arena.get();
  ggml_tensor* scores = named(summed_in_f32(ggml_mul_mat(context, kv.keys, q)), name);
  ggml_tensor* shares = named(ggml_soft_max_ext(context, scores, mask, scale, /*max_bias=*/0), name);
  ggml_tensor* mixed = named(summed_in_f32(ggml_mul_mat(context, kv.values, shares)), name);
  return named(ggml_cont(context, ggml_permute(context, mixed, 0, 2, 1, 3)), name);
}

KvTensors AttentionForms::for_products(const KvTensors& kv) const {
  ggml_context* context = arena.get();
  return {kv.keys, named(ggml_cont(context, ggml_transpose(context, kv.values)), name)};
}

}  // namespace triga::bridge
