#include "triga/llm.h"

#include <atomic>
#include <utility>

#include "base/error.h"
#include "base/scope_exit.h"
#include "engine/generate.h"
#include "triga/llm_engine.h"

namespace triga {

class LLM::Impl {
 public:
  explicit Impl(const LLMOptions& options) : engine(EngineArgs{options}) {}

  static Impl& of(const LLM& llm) {
    if (!llm.impl_) fail(ErrorKind::kInvalidArgument, "this LLM has been moved from");
    return *llm.impl_;
  }

  auto take_turn() {
    if (busy_.exchange(true)) {
      fail(ErrorKind::kInvalidArgument,
           "this LLM is generating already, on another thread or around this callback");
    }
    return ScopeExit([this] { busy_ = false; });
  }

  std::vector<RequestOutput> generate(std::span<const Prompt> prompts, const SamplingParams& params,
                                      const CompletionStreamCallback& on_delta) {
    const auto turn = take_turn();
    Generation generation = generate_all(engine, prompts, params, on_delta);
    last_profile = generation.profile;
    return std::move(generation.outputs);
  }

  LLMEngine engine;
  GenerationProfile last_profile;

 private:
  std::atomic<bool> busy_ = false;
};

LLM::LLM(const std::string& model) : LLM(model, ParallelConfig{}) {}
LLM::LLM(const std::string& model, const ParallelConfig& parallel_config)
    : LLM(LLMOptions{model, parallel_config}) {}
LLM::LLM(const LLMOptions& options) : impl_(std::make_unique<Impl>(options)) {}
LLM::~LLM() = default;
LLM::LLM(LLM&&) noexcept = default;
LLM& LLM::operator=(LLM&&) noexcept = default;

RequestOutput LLM::generate(const Prompt& prompt, const SamplingParams& params,
                            const CompletionStreamCallback& on_delta) {
  return only_output(generate(std::span(&prompt, 1), params, on_delta));
}

std::vector<RequestOutput> LLM::generate(std::span<const Prompt> prompts, const SamplingParams& params,
                                         const CompletionStreamCallback& on_delta) {
  return Impl::of(*this).generate(prompts, params, on_delta);
}

std::vector<RequestOutput> LLM::generate(const std::vector<std::string>& prompts,
                                         const SamplingParams& params,
                                         const CompletionStreamCallback& on_delta) {
  return generate(std::vector<Prompt>(prompts.begin(), prompts.end()), params, on_delta);
}

std::vector<RequestOutput> LLM::generate(std::initializer_list<Prompt> prompts, const SamplingParams& params,
                                         const CompletionStreamCallback& on_delta) {
  return generate(std::span(prompts.begin(), prompts.size()), params, on_delta);
}

RequestOutput LLM::chat(const std::vector<ChatMessage>& messages, const SamplingParams& params,
                        const CompletionStreamCallback& on_delta) {
  return generate(Prompt::chat(messages), params, on_delta);
}

std::vector<std::vector<float>> LLM::embed(const std::vector<Prompt>& prompts) {
  const auto turn = Impl::of(*this).take_turn();
  return embed_all(impl_->engine, prompts);
}

const GenerationProfile& LLM::last_generation_profile() const { return Impl::of(*this).last_profile; }
const LLMOptions& LLM::options() const { return Impl::of(*this).engine.options(); }

}  // namespace triga
