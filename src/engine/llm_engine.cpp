#include "triga/llm_engine.h"

#include <unordered_map>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/stopwatch.h"
#include "engine/model.h"
#include "engine/prompt_encoder.h"
#include "engine/stop_strings.h"
#include "triga/engine_core.h"

namespace triga {
namespace {

EngineArgs with_tokenizer(EngineArgs args) {
  args.skip_tokenizer_init = false;
  return args.completed();
}

}  // namespace

class LLMEngine::Impl {
 public:
  explicit Impl(const EngineArgs& args)
      : core(args), encoder_(args.model->path(), args.tokenizer, args.options.chat_template) {
    piece_.reserve(encoder_.tokenizer().max_token_bytes());
    deltas_.reserve(args.options.max_num_seqs);
    ended_.reserve(args.options.max_num_seqs);
  }

  RequestId add(const Prompt& prompt, SamplingParams params) {
    const Stopwatch watch;
    const Tokenizer& tokenizer = encoder_.tokenizer();
    StopStrings stops(std::exchange(params.stop, {}), tokenizer.max_token_bytes());
    EncodedPrompt encoded = encoder_.encode(prompt, core.options().max_model_len);
    const auto start =
        encoded.rendered_chat ? StreamDecoder::Start::kNewText : StreamDecoder::Start::kContinuation;
    const double encode_time = watch.seconds();
    const RequestId id = core.add_request(encoded.ids, params);
    requests_.emplace(
        id, Request{std::move(encoded.ids), StreamDecoder(tokenizer, !params.skip_special_tokens, start),
                    std::move(stops), encode_time});
    return id;
  }

  void end(RequestId id) {
    core.abort_request(id);
    if (auto node = requests_.extract(id)) ended_.push_back(std::move(node));
  }

  std::span<const TokenId> prompt_token_ids(RequestId id) const {
    const auto found = requests_.find(id);
    if (found == requests_.end()) fail(ErrorKind::kNotFound, "there is no unfinished request {}", id);
    return found->second.prompt;
  }

  std::span<const CompletionDelta> step() {
    deltas_.clear();
    ended_.clear();
    for (CompletionDelta delta : core.step()) {
      add_text(requests_.at(delta.request_id), delta);
      if (delta.finish_reason) end(delta.request_id);
      deltas_.push_back(delta);
    }
    return deltas_;
  }

  EngineCore core;

 private:
  struct Request {
    std::vector<TokenId> prompt;
    StreamDecoder decoder;
    StopStrings stops;
    double encode_time;
  };
  using Requests = std::unordered_map<RequestId, Request>;

  void add_text(Request& request, CompletionDelta& delta) {
    piece_.clear();
    if (delta.token_id && delta.finish_reason != FinishReason::kStop)
      request.decoder.push(*delta.token_id, piece_);
    if (delta.finish_reason) request.decoder.finish(piece_);
    delta.text = request.stops.push(piece_, delta.finish_reason.has_value());
    if (request.stops.stopped() && delta.token_id) delta.finish_reason = FinishReason::kStop;
    delta.profile.ttft += request.encode_time;
  }

  PromptEncoder encoder_;
  Requests requests_;
  std::vector<Requests::node_type> ended_;  // kept until the next step, as deltas view their text
  std::string piece_;
  std::vector<CompletionDelta> deltas_;
};

LLMEngine::LLMEngine(const EngineArgs& args) : impl_(std::make_unique<Impl>(with_tokenizer(args))) {}
LLMEngine::~LLMEngine() = default;
LLMEngine::LLMEngine(LLMEngine&&) noexcept = default;
LLMEngine& LLMEngine::operator=(LLMEngine&&) noexcept = default;

RequestId LLMEngine::add_request(const Prompt& prompt, const SamplingParams& params) {
  return impl_->add(prompt, params);
}
void LLMEngine::abort_request(RequestId id) { impl_->end(id); }
std::span<const CompletionDelta> LLMEngine::step() { return impl_->step(); }
bool LLMEngine::has_unfinished_requests() const { return impl_->core.has_unfinished_requests(); }
const StepProfile& LLMEngine::last_step_profile() const { return impl_->core.last_step_profile(); }
size_t LLMEngine::num_free_blocks() const { return impl_->core.num_free_blocks(); }
std::span<const TokenId> LLMEngine::prompt_token_ids(RequestId id) const {
  return impl_->prompt_token_ids(id);
}
const LLMOptions& LLMEngine::options() const { return impl_->core.options(); }
RanOn LLMEngine::ran_on() const { return impl_->core.ran_on(); }

}  // namespace triga
