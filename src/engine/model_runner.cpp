#include "triga/model_runner.h"

#include "engine/step_runner.h"

namespace triga {

class ModelRunner::Impl {
 public:
  explicit Impl(const EngineArgs& completed) : runner(completed.model->make_runner(completed)) {}

  const std::unique_ptr<StepRunner> runner;
};

ModelRunner::ModelRunner(const EngineArgs& args) : impl_(std::make_unique<Impl>(args.completed())) {}
ModelRunner::~ModelRunner() = default;
ModelRunner::ModelRunner(ModelRunner&&) noexcept = default;
ModelRunner& ModelRunner::operator=(ModelRunner&&) noexcept = default;

std::span<const float> ModelRunner::run(std::span<const ScheduledSequence> sequences) {
  return impl_->runner->run(sequences, {}, {});
}
size_t ModelRunner::vocab_size() const { return impl_->runner->vocab_size(); }
size_t ModelRunner::row_size() const { return impl_->runner->row_size(); }
RanOn ModelRunner::ran_on() const { return impl_->runner->ran_on(); }
const RanOn& ModelRunner::last_ran_on() const { return impl_->runner->last_ran_on(); }

}  // namespace triga
