#include "capi/options.h"

#include <initializer_list>
#include <utility>

#include "base/error.h"
#include "capi/arguments.h"

namespace triga::capi {
namespace {

void set_if_given(std::string& option, triga_string value, const char* what) {
  if (value.size != 0) option = read_name(value, what);
}

// Each has its name, and a number that is 0 unless it was given.
void refuse_options(std::initializer_list<std::pair<const char*, size_t>> options, const char* owner) {
  for (const auto& [option, value] : options) {
    if (value != 0) fail(ErrorKind::kInvalidArgument, "the option {} is only for {}", option, owner);
  }
}

ParallelConfig read_parallel_config(const triga_model_options& given) {
  ParallelConfig config{.threads = given.threads,
                        .batch_invariant = given.batch_invariant,
                        .offload_layers = read_optional(given.offload_layers).value_or(-1),
                        .min_offload_rows = given.min_offload_rows,
                        .check_devices = !given.skip_device_check};
  set_if_given(config.device, given.device, "device");
  set_if_given(config.power_mode, given.power_mode, "power_mode");
  set_if_given(config.op_filter, given.op_filter, "op_filter");
  for (const auto [stage, device] :
       read_array(given.stage_devices, given.stage_device_count, "stage_devices")) {
    const auto [entry, is_new] =
        config.stage_devices.emplace(read_name(stage, "a stage"), read_name(device, "a stage's device"));
    if (!is_new)
      fail(ErrorKind::kInvalidArgument, "stage_devices has the stage {} twice", quote(entry->first));
  }
  return config;
}

}  // namespace

void refuse_policy_options(const triga_model_options& given) {
  refuse_options({{"statistics", given.statistics.size},
                  {"backbone", given.backbone.size},
                  {"cameras", given.camera_count},
                  {"queue_size", given.queue_size}},
                 "a robot policy");
}

std::vector<std::string> read_cameras(const triga_model_options& given) {
  std::vector<std::string> cameras;
  for (const triga_string camera : read_array(given.cameras, given.camera_count, "cameras"))
    cameras.push_back(read_name(camera, "a camera's name"));
  return cameras;
}

LLMOptions read_options(triga_string name, const triga_model_options& given) {
  LLMOptions options{.model = read_name(name, "the model's name"),
                     .parallel_config = read_parallel_config(given),
                     .max_num_seqs = given.max_num_seqs,
                     .block_size_tokens = given.block_size_tokens,
                     .kv_num_blocks = given.kv_num_blocks,
                     .prefix_cache_blocks = read_optional(given.prefix_cache_blocks),
                     .scheduler_config = {given.max_num_batched_tokens},
                     .max_model_len = given.max_model_len};
  options.chat_template = read_text(given.chat_template, "chat_template");
  set_if_given(options.weight_file, given.weight_file, "weight_file");
  set_if_given(options.weight_dtype, given.weight_dtype, "weight_dtype");
  set_if_given(options.kv_dtype, given.kv_dtype, "kv_dtype");
  set_if_given(options.mmproj, given.mmproj, "mmproj");
  return options;
}

PolicyOptions read_policy_options(triga_string name, const triga_model_options& given) {
  refuse_options({{"weight_file", given.weight_file.size},
                  {"chat_template", given.chat_template.size},
                  {"max_model_len", given.max_model_len},
                  {"max_num_seqs", given.max_num_seqs},
                  {"max_num_batched_tokens", given.max_num_batched_tokens},
                  {"block_size_tokens", given.block_size_tokens},
                  {"kv_num_blocks", given.kv_num_blocks},
                  {"prefix_cache_blocks", given.prefix_cache_blocks != nullptr},
                  {"mmproj", given.mmproj.size}},
                 "a language model");
  PolicyOptions options{.model = read_name(name, "the policy's name"),
                        .parallel_config = read_parallel_config(given),
                        .statistics = read_name(given.statistics, "statistics"),
                        .backbone = read_name(given.backbone, "backbone"),
                        .cameras = read_cameras(given),
                        .queue_size = given.queue_size};
  set_if_given(options.weight_dtype, given.weight_dtype, "weight_dtype");
  set_if_given(options.kv_dtype, given.kv_dtype, "kv_dtype");
  return options;
}

}  // namespace triga::capi
