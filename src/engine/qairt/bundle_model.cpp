#include "engine/qairt/bundle_model.h"

#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "engine/model_loading.h"
#include "engine/qairt/bundle_memory.h"
#include "engine/qairt/bundle_runner.h"
#include "engine/qairt/vision_encoder.h"
#include "formats/folder.h"
#include "placement/place.h"
#include "placement/probe/bundle_trial.h"
#include "platform/mapped_file.h"

namespace triga::qairt {
namespace {

std::vector<Binary> binaries_of(const Bundle& bundle) {
  std::vector<Binary> binaries = bundle.shards;
  if (bundle.vision) binaries.push_back(bundle.vision->binary);
  return binaries;
}

// A server gives one set of options to all the models of its store, so these are no errors.
void warn_of_idle_options(const LLMOptions& options) {
  const LLMOptions defaults;
  const auto warn = [](bool is_given, std::string_view what) {
    if (is_given) log_warning("{} is ignored: a QAIRT bundle runs as it was compiled", what);
  };
  warn(options.weight_dtype != defaults.weight_dtype, "the weight dtype");
  warn(options.kv_dtype != defaults.kv_dtype, "the KV dtype");
  warn(!options.parallel_config.op_filter.empty(), "the op filter");
}

std::unique_ptr<Npu> open_npu_for(const Bundle& bundle, const LLMOptions& options) {
  try {
    return open_npu({binaries_of(bundle), bundle.htp, parse_power_mode(options.parallel_config.power_mode)},
                    profile_folder());
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (!bundle.vision || message.find(bundle.vision->binary.file.string()) == message.npos) throw;
    fail(error.kind(), "{}\nTo load the bundle without its encoder, give --mmproj none.", message);
  }
}

}  // namespace

BundleModel::BundleModel(Bundle bundle, std::unique_ptr<Npu> npu, const LLMOptions& options)
    : Model(bundle.folder, bundle.config, options),
      bundle_(std::move(bundle)),
      npu_(std::move(npu)),
      weight_bytes_(binary_bytes(bundle_)) {
  if (bundle_.embeddings) table_ = map_file(bundle_.embeddings->file);
  if (bundle_.vision) encoder_ = make_vision_encoder(bundle_, *npu_, bundle_.shards.size());
}

const std::byte* BundleModel::embeddings() const {
  return table_ ? table_->bytes().data() + bundle_.embeddings->offset : nullptr;
}

std::shared_ptr<KVCache> BundleModel::make_kv_cache(const LLMOptions& options,
                                                    const std::optional<CachePlan>& /*share*/) {
  return std::make_shared<BundleCache>(*this, options);
}

std::shared_ptr<Workspace> BundleModel::make_workspace(const LLMOptions& options) {
  return std::make_shared<BundleWorkspace>(*this, options);
}

std::unique_ptr<StepRunner> BundleModel::make_runner(const EngineArgs& args) {
  return std::make_unique<BundleRunner>(args);
}

std::string BundleModel::describe_devices() {
  return fmt::format("{} ({})", npu_->info().id, npu_->info().description);
}

std::string BundleModel::describe_weights() const {
  return bundle_.precision.empty() ? "precompiled" : bundle_.precision;
}

void BundleModel::report_power_mode(PowerMode wanted) const {
  triga::report_power_mode(npu_->info(), wanted);
}

Bundle read_bundle(const std::filesystem::path& folder, const LLMOptions& options) {
  return open_bundle(folder, options.mmproj != kNoTower);
}

std::shared_ptr<Model> load_bundle(const std::filesystem::path& folder, const LLMOptions& options) {
  const bool names_weights = !options.weight_file.empty() && options.weight_file != kDefaultWeightFile;
  if (names_weights || (!options.mmproj.empty() && options.mmproj != kNoTower)) {
    fail(ErrorKind::kInvalidArgument, "{} is a QAIRT bundle, which names its own files: it takes no {}",
         folder.string(), names_weights ? "weight file" : "mmproj");
  }
  Bundle bundle = read_bundle(folder, options);
  check_context(bundle, options);
  check_stages(options.parallel_config, bundle.vision ? std::optional(MediaKind::kImage) : std::nullopt,
               bundle.why_no_vision);
  warn_of_idle_options(options);
  std::unique_ptr<Npu> npu = open_npu_for(bundle, options);
  return std::make_shared<BundleModel>(std::move(bundle), std::move(npu), options);
}

void check_context(const Bundle& bundle, const LLMOptions& options) {
  if (options.max_model_len <= bundle.config.context_length) return;
  fail(ErrorKind::kInvalidArgument, "a context of {} tokens is needed, and {} was compiled for at most {}",
       options.max_model_len, bundle.folder.string(), bundle.config.context_length);
}

size_t binary_bytes(const Bundle& bundle) {
  size_t bytes = 0;
  for (const Binary& binary : binaries_of(bundle)) {
    std::error_code error;  // loading says what is wrong with the file
    const uintmax_t size = file_size(binary.file, error);
    bytes += error ? 0 : size;
  }
  return bytes;
}

}  // namespace triga::qairt
