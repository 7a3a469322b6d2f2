#include "engine/model.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "engine/options.h"
#include "hub/store.h"
#include "models/families.h"
#include "placement/device_choice.h"
#include "triga/engine_args.h"

namespace triga {
namespace {

std::map<DType, size_t> matrix_bytes(const Graph& graph) {
  std::set<const std::byte*> seen;
  std::map<DType, size_t> bytes;
  for (const Node& node : graph.nodes) {
    const Weight* weight = node.weight();
    if (weight != nullptr && seen.insert(weight->stored.bytes.data()).second)
      bytes[weight->dtype] += weight->rows() * byte_size(weight->dtype, weight->columns());
  }
  return bytes;
}

}  // namespace

Model::Model(std::filesystem::path path, const Checkpoint& checkpoint, std::unique_ptr<Device> device,
             const LLMOptions& options, const CompileOptions& compile)
    : path_(std::move(path)),
      options_(options),
      config_(checkpoint.config),
      placed_(build_graph(checkpoint, weight_dtype(options)), std::move(device), compile) {
  for (const auto& [dtype, size] : matrix_bytes(placed_.graph())) weight_bytes_ += size;
  // Reading a page maps its neighbours, so a little of each file outlives the device's own evictions.
  std::set<const Storage*> files;
  for (const auto& [name, tensor] : checkpoint.tensors) files.insert(tensor.storage.get());
  for (const Storage* file : files) file->evict(file->bytes());
}

void Model::report_in(LLMOptions& options) const {
  options.model = options_.model;
  options.parallel_config = options_.parallel_config;
  options.weight_file = options_.weight_file;
  options.weight_dtype = options_.weight_dtype;
}

std::string Model::describe_weights() const {
  const std::map<DType, size_t> bytes = matrix_bytes(placed_.graph());
  if (bytes.size() == 1) return std::string(name(bytes.begin()->first));

  std::vector<std::pair<DType, size_t>> ranked(bytes.begin(), bytes.end());
  std::ranges::sort(ranked, std::greater(), [](const auto& entry) { return entry.second; });
  std::string text;
  for (const auto& [dtype, size] : ranked) {
    text += fmt::format("{}{} {:.0f}%", text.empty() ? "" : ", ", name(dtype), 100.0 * size / weight_bytes_);
  }
  return text;
}

void Model::check_token_ids(std::span<const TokenId> ids) const {
  for (const TokenId id : ids) {
    if (id < 0 || static_cast<size_t>(id) >= config_.vocab_size) {
      fail(ErrorKind::kInvalidArgument, "the token id {} is outside the model's vocabulary of {} tokens", id,
           config_.vocab_size);
    }
  }
}

void Model::check_token_ids(const SamplingParams& params) const {
  check_token_ids(params.stop_token_ids);
  for (const auto& [id, bias] : params.logit_bias) check_token_ids({&id, 1});
}

Pooling Model::pooling() const {
  if (!config_.pooling)
    fail(ErrorKind::kUnsupported, "this model gives no embeddings: its files declare no pooling");
  return *config_.pooling;
}

void Model::check_predicts_tokens() const {
  if (config_.pooling)
    fail(ErrorKind::kUnsupported, "this model only gives embeddings, and cannot predict tokens");
}

void Model::set_observer(RunObserver* observer) {
  const std::lock_guard lock(running_);
  placed_.set_observer(observer);
}

void Model::run(const Batch& batch, const Buffer& workspace, const Buffer& kv_blocks, KvFormat kv_format,
                float* logits) {
  const std::lock_guard lock(running_);
  placed_.run(batch, workspace, kv_blocks, kv_format, logits);
}

std::shared_ptr<Model> load_model(const LLMOptions& options) { return load_model(options, {}); }

std::shared_ptr<Model> load_model(const LLMOptions& options, const CompileOptions& compile) {
  // Every refusal that needs no files comes before a download.
  const LLMOptions settled = checked(options);
  std::unique_ptr<Device> device = open_device(settled.parallel_config);

  const std::filesystem::path path = hub::resolve_model(options.model);
  const Stopwatch watch;
  const Checkpoint checkpoint = open_checkpoint(path, {supported_architectures(), options.weight_file});
  auto model = std::make_shared<Model>(absolute(path), checkpoint, std::move(device), settled, compile);
  log_debug("loaded {} ({}, {}) on {} in {:.3f} s", path.string(), checkpoint.config.architecture,
            model->describe_weights(), model->placed().device().info().description, watch.seconds());
  return model;
}

}  // namespace triga
