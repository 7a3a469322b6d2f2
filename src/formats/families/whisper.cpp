// Whisper's decoder. towers/audio.cpp reads its encoder.
#include "base/error.h"
#include "formats/family.h"
#include "formats/folder_config.h"
#include "formats/folder_layers.h"
#include "formats/limits.h"

namespace triga {
namespace {

void read_folder(const JsonSection& config, const FolderLayers&, FolderConfig& out) {
  ModelConfig& model = out.model;
  model.hidden_size = config.size("d_model", kMaxHiddenSize).value_or(384);
  model.norm_epsilon = 1e-5F;
  model.activation = config.string("activation_function").value_or("gelu");

  const size_t heads = config.size("decoder_attention_heads", kMaxHeads).value_or(6);
  if (model.hidden_size % heads != 0) {
    fail(ErrorKind::kInvalidFile, "{}: a d_model of {} cannot be shared out among {} decoder_attention_heads",
         config.file(), model.hidden_size, heads);
  }
  model.layers.assign(
      config.size("decoder_layers", kMaxLayers).value_or(4),
      {.heads = heads,
       .kv_heads = heads,
       .head_dim = model.hidden_size / heads,
       .intermediate_size = config.size("decoder_ffn_dim", kMaxIntermediateSize).value_or(1536)});

  const size_t memory = config.size("max_source_positions", kMaxContextLength).value_or(1500);
  model.media = {.kind = MediaKind::kAudio, .memory_slots = memory};
  model.context_length = memory + config.size("max_target_positions", kMaxContextLength).value_or(448);
}

}  // namespace

constexpr Family family::kWhisper{
    .model_type = "whisper",
    .defaults = {.vocab_size = 51865, .tied_embeddings = true},
    .read_folder = read_folder,
};

}  // namespace triga
