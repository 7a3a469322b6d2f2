// tests/server/ compares embeddings with transformers'.
#include <numeric>

#include "engine/tiny_model.h"
#include "support/refusal.h"
#include "triga/llm.h"

namespace triga::test {
namespace {

TinyModel::Options pooled(uint32_t type) {
  return {.edit = [=](GgufWriter& file) { file.set("qwen3.pooling_type", type); }};
}

TEST(Embedding, IsTheSameWhateverTheBatchTheChunksOrTheCache) {
  const std::vector<Prompt> prompts = {TinyModel::random_prompt(TinyModel::kContext, 1),
                                       TinyModel::random_prompt(70, 1), TinyModel::random_prompt(1, 2)};
  for (const uint32_t type : {1, 2, 3}) {
    const TinyModel model(pooled(type));
    LLMOptions options = model.options();
    const std::vector<std::vector<float>> together = LLM(options).embed(prompts);
    EXPECT_EQ(together[0] == together[1], type == 2);  // they start with the same token
    options.scheduler_config.max_num_batched_tokens = 7;
    LLM chunked(options);
    for (size_t i = 0; i < prompts.size(); ++i) {
      EXPECT_EQ(chunked.embed({prompts[i]})[0], together[i]);
      EXPECT_NEAR(std::inner_product(together[i].begin(), together[i].end(), together[i].begin(), 0.0), 1,
                  1e-6);
    }
  }
}

TEST(Embedding, AModelDoesOnlyWhatItDeclares) {
  const TinyModel model(pooled(3));
  LLM llm(model.options());
  EXPECT_THAT(refusal(ErrorKind::kUnsupported, [&] { llm.generate("a"); }),
              HasSubstr("only gives embeddings"));
  EXPECT_THAT(refusal(ErrorKind::kContextOverflow, [&] { llm.embed({"a", std::vector<TokenId>(257)}); }),
              HasSubstr("prompt 1"));
  EXPECT_EQ(llm.embed({"a"}).size(), 1);
  EXPECT_THAT(refusal(ErrorKind::kUnsupported, [] { LLM(TinyModel(pooled(4)).options()); }),
              HasSubstr("pooling_type"));
}

}  // namespace
}  // namespace triga::test
