// bundle_reader_probe FOLDER [text]: prints as JSON what the reader makes of a QAIRT bundle, with "text"
// leaving out its encoder. On an Error it prints the message and exits with 1.
#include <array>
#include <iostream>

#include "base/error.h"
#include "base/runtime.h"
#include "formats/qairt/bundle.h"
#include "rope_json.h"
#include "triga/log.h"

namespace triga::qairt {
namespace {

constexpr std::array kRoleNames = {"ids",   "embeddings", "hidden", "mask", "cos",    "sin",    "key",
                                   "value", "logits",     "media",  "deep", "pixels", "window", "features"};

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json encoding_json(const Encoding& encoding) {
  Json json = {{"dtype", name(encoding.element)}};
  if (const auto& by = encoding.quantization)
    json["quantization_parameters"] = {{"scale", by->scale}, {"zero_point", by->zero_point}};
  return json;
}

Json tensors_json(const std::vector<TensorSpec>& tensors) {
  Json json = Json::object();
  for (const TensorSpec& tensor : tensors) {
    Json& own = json[tensor.name] = encoding_json(tensor.encoding);
    own["shape"] = tensor.shape;
    own["role"] = kRoleNames.at(static_cast<size_t>(tensor.role));
    own["layer"] = tensor.layer;
  }
  return json;
}

Json binary_json(const Binary& binary) {
  Json graphs = Json::array();
  for (const GraphSpec& graph : binary.graphs) {
    graphs.push_back({{"name", graph.name},
                      {"inputs", tensors_json(graph.inputs)},
                      {"outputs", tensors_json(graph.outputs)}});
  }
  return {{"file", binary.file.filename().string()}, {"graphs", graphs}};
}

Json vision_json(const BundleVision& vision) {
  return {{"binary", binary_json(vision.binary)},
          {"sizes", {vision.width, vision.height, vision.patch, vision.frames, vision.merge}},
          {"window", vision.window},
          {"rope_theta", vision.rope_theta},
          {"resample", static_cast<int>(vision.pixels.resample)},
          {"mean", vision.pixels.mean},
          {"deviation", vision.pixels.deviation}};
}

Json bundle_json(const Bundle& bundle) {
  const ModelConfig& config = bundle.config;
  const SamplingDefaults& sampling = config.sampling;
  const HtpSettings& htp = bundle.htp;
  Json json = {{"architecture", config.architecture},
               {"precision", bundle.precision},
               {"vocabulary", config.vocab_size},
               {"hidden", config.hidden_size},
               {"context", config.context_length},
               {"eos", config.eos_token_ids},
               {"pad", bundle.pad_token},
               {"sampling",
                {or_null(sampling.temperature), or_null(sampling.top_k), or_null(sampling.top_p),
                 or_null(sampling.repetition_penalty)}},
               {"rope", rope_json(bundle.rope)},
               {"axes", bundle.rope.axes},
               {"htp",
                {htp.architecture, htp.soc_model, htp.chipset, htp.cores, htp.perf_profile,
                 or_null(htp.rpc_control_latency)}},
               {"why_no_vision", bundle.why_no_vision},
               {"template", or_null(built_in_chat_template(bundle.folder))}};
  for (const GraphSize size : bundle.sizes) json["sizes"].push_back({size.rows, size.context});
  for (const Binary& shard : bundle.shards) json["shards"].push_back(binary_json(shard));
  if (const auto& table = bundle.embeddings) {
    json["table"] = encoding_json(table->encoding);
    json["table"].update({{"file", table->file.filename().string()}, {"offset", table->offset}});
  }
  if (bundle.vision) json["vision"] = vision_json(*bundle.vision);
  if (config.media) json["deep_layers"] = config.media->deep_layers;
  return json;
}

}  // namespace
}  // namespace triga::qairt

int main(int argc, char** argv) {
  using namespace triga;
  set_log_sink([](LogLevel /*level*/, std::string_view line) { std::cerr << line << '\n'; });
  try {
    if (runtime_of(argv[1]) != Runtime::kQairt) fail(ErrorKind::kInvalidArgument, "this is no bundle");
    std::cout << dump_json(qairt::bundle_json(qairt::open_bundle(argv[1], argc < 3))) << '\n';
    return 0;
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
