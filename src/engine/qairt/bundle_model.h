#pragma once

#include "base/tensor.h"
#include "devices/qairt/npu.h"
#include "engine/model.h"
#include "formats/qairt/bundle.h"

namespace triga::qairt {

// A QAIRT bundle on its NPU. The options here are checked ones.
class BundleModel final : public Model {
 public:
  // `npu` holds the shards in order, and then any encoder.
  BundleModel(Bundle bundle, std::unique_ptr<Npu> npu, const LLMOptions& options);

  const Bundle& bundle() const { return bundle_; }
  Npu& npu() const { return *npu_; }
  // The first row of the table; null if the bundle has none.
  const std::byte* embeddings() const;

  Runtime runtime() const override { return Runtime::kQairt; }
  std::shared_ptr<KVCache> make_kv_cache(const LLMOptions& options,
                                         const std::optional<CachePlan>& share) override;
  std::shared_ptr<Workspace> make_workspace(const LLMOptions& options) override;
  std::unique_ptr<StepRunner> make_runner(const EngineArgs& args) override;
  MediaEncoder* encoder() const override { return encoder_.get(); }
  std::vector<DeviceInfo> devices() override { return {npu_->info()}; }
  std::string describe_devices() override;
  std::string describe_weights() const override;
  size_t weight_bytes() const override { return weight_bytes_; }

 private:
  std::string_view why_no_encoder() const override { return bundle_.why_no_vision; }
  void report_power_mode(PowerMode wanted) const override;

  const Bundle bundle_;
  const std::unique_ptr<Npu> npu_;
  const size_t weight_bytes_;
  std::shared_ptr<const Storage> table_;
  std::unique_ptr<MediaEncoder> encoder_;
};

// Without its encoder, if the options say so.
Bundle read_bundle(const std::filesystem::path& folder, const LLMOptions& options);
std::shared_ptr<Model> load_bundle(const std::filesystem::path& folder, const LLMOptions& options);

// Throws if the options ask for more tokens than it was compiled for.
void check_context(const Bundle& bundle, const LLMOptions& options);
size_t binary_bytes(const Bundle& bundle);

}  // namespace triga::qairt
