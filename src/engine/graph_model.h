#pragma once

#include <mutex>

#include "engine/encoder_stage.h"
#include "engine/model.h"
#include "formats/checkpoint.h"
#include "placement/device_choice.h"
#include "placement/placed_graph.h"

namespace triga {

// A model as graphs of our own ops, placed on devices.
class GraphModel final : public Model {
 public:
  GraphModel(const std::filesystem::path& path, Checkpoint checkpoint, const DeviceChoice& devices,
             const LLMOptions& options, bool fuse);

  // Its routes can change in a run. While an engine may be running, read them through take_turn().
  const PlacedGraph& placed() const { return *placed_; }
  StageTurn take_turn() { return {std::unique_lock(running_), *placed_}; }
  // It is told of every engine's runs from now on; nullptr ends that.
  void set_observer(RunObserver* observer);

  Runtime runtime() const override { return Runtime::kTriga; }
  std::shared_ptr<KVCache> make_kv_cache(const LLMOptions& options,
                                         const std::optional<CachePlan>& share) override;
  std::shared_ptr<Workspace> make_workspace(const LLMOptions& options) override;
  std::unique_ptr<StepRunner> make_runner(const EngineArgs& args) override;
  EncoderStage* encoder() const override { return encoder_.get(); }
  std::vector<DeviceInfo> devices() override;
  std::string describe_devices() override;
  std::string describe_weights() const override;
  size_t weight_bytes() const override { return weight_bytes_; }

 private:
  std::string_view why_no_encoder() const override { return why_no_encoder_; }
  void report_power_mode(PowerMode wanted) const override;

  std::unique_ptr<PlacedGraph> placed_;
  std::unique_ptr<EncoderStage> encoder_;
  std::string why_no_encoder_;
  size_t weight_bytes_ = 0;
  std::mutex running_;
};

// For a caller that knows its runtime to be ours.
inline GraphModel& as_graph_model(Model& model) { return dynamic_cast<GraphModel&>(model); }

// Empty if it has none, or one that cannot be built, which `why_no_tower` then explains. Throws if the
// options give a device to a stage that it lacks.
std::optional<Encoder> build_tower(Checkpoint& checkpoint, const LLMOptions& options);

// Those in use, each with its description.
std::string name_devices(const PlacedGraph& placed);

// Those that run a stage, unless they are there already.
void add_devices_of(const PlacedGraph& stage, std::vector<DeviceInfo>& devices);

}  // namespace triga
