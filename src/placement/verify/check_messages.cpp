#include "placement/verify/check_messages.h"

#include <nlohmann/json.hpp>

namespace triga::verify {
namespace {

// As bytes, since a path need not be UTF-8.
Json write_path(const std::string& path) { return std::vector<unsigned char>(path.begin(), path.end()); }

std::string read_path(const Json& bytes) {
  const auto path = bytes.get<std::vector<unsigned char>>();
  return {path.begin(), path.end()};
}

Json write_segment(Segment nodes) { return Json::array({nodes.begin, nodes.end}); }
Segment read_segment(const Json& nodes) { return {nodes.at(0).get<size_t>(), nodes.at(1).get<size_t>()}; }

Json write_step(const Step& step) {
  Json pieces = Json::array();
  for (const Piece& piece : step.pieces)
    pieces.push_back(Json::array({piece.sequence, piece.first, piece.rows}));
  return pieces;
}

Step read_step(const Json& pieces) {
  Step step;
  for (const Json& piece : pieces)
    step.pieces.push_back({piece.at(0).get<size_t>(), piece.at(1).get<size_t>(), piece.at(2).get<size_t>()});
  return step;
}

template <class Enum>
Json write_optional(const std::optional<Enum>& value) {
  return value ? Json(*value) : Json();
}

template <class Enum>
std::optional<Enum> read_optional(const Json& value) {
  return value.is_null() ? std::nullopt : std::optional(value.get<Enum>());
}

Json write_finding(const Finding& finding) {
  return {{"nodes", write_segment(finding.nodes)},
          {"kind", finding.kind},
          {"condition", finding.condition},
          {"detail", finding.detail},
          {"error", finding.error},
          {"tolerance", finding.tolerance},
          {"case_file", write_path(finding.case_file)},
          {"in_whole_model", finding.in_whole_model},
          {"step", write_step(finding.step)},
          {"fused", finding.fused}};
}

Finding read_finding(const Json& finding) {
  return {read_segment(finding.at("nodes")),
          finding.at("kind").get<Fault::Kind>(),
          finding.at("condition").get<Fault::Condition>(),
          finding.at("detail").get<std::string>(),
          finding.at("error").get<double>(),
          finding.at("tolerance").get<double>(),
          read_path(finding.at("case_file")),
          finding.at("in_whole_model").get<bool>(),
          read_step(finding.at("step")),
          finding.at("fused").get<bool>()};
}

Json write_event(const Event& event) {
  if (const auto* entered = std::get_if<Entered>(&event))
    return {{"entered", entered->stage}, {"suspect", write_finding(entered->suspect)}};
  if (const auto* pass = std::get_if<Passed>(&event))
    return {{"passed", write_segment(pass->nodes)}, {"share", pass->share}};
  if (const auto* finding = std::get_if<Finding>(&event)) return {{"found", write_finding(*finding)}};
  if (const auto* output = std::get_if<OutputCompared>(&event))
    return {{"output_error", output->error}, {"tolerance", output->tolerance}};
  if (const auto* held = std::get_if<MemoryHeld>(&event)) return {{"memory_held", held->bytes}};
  return {{"alive", true}};
}

Event read_event(const Json& event) {
  if (const Json* stage = find_member(event, "entered"))
    return Entered{stage->get<Stage>(), read_finding(event.at("suspect"))};
  if (const Json* nodes = find_member(event, "passed"))
    return Passed{read_segment(*nodes), event.at("share").get<double>()};
  if (const Json* finding = find_member(event, "found")) return read_finding(*finding);
  if (const Json* error = find_member(event, "output_error"))
    return OutputCompared{error->get<double>(), event.at("tolerance").get<double>()};
  if (const Json* bytes = find_member(event, "memory_held")) return MemoryHeld{bytes->get<size_t>()};
  return Alive{};
}

}  // namespace

ProbeOutcome run_in_child(const CheckJob& job, const Listener& listener) {
  Json so_far = Json::array();
  for (const Event& event : job.so_far) so_far.push_back(write_event(event));
  const Json message = {{"job", "check"},
                        {"device", job.device},
                        {"power_mode", write_optional(job.power_mode)},
                        {"model", write_path(job.source.path.string())},
                        {"weight_file", write_path(job.source.weight_file)},
                        {"weight_dtype", write_optional(job.source.weight_dtype)},
                        {"context", job.source.context},
                        {"mmproj", write_path(job.source.mmproj)},
                        {"is_encoder", job.source.is_encoder},
                        {"policy_stage", write_optional(job.source.policy_stage)},
                        {"backbone", write_path(job.source.backbone.string())},
                        {"fingerprint", job.fingerprint},
                        {"depth", job.settings.depth},
                        {"kv_dtype", job.settings.kv_format.dtype},
                        {"block_tokens", job.settings.kv_format.block_tokens},
                        {"step_tokens", job.settings.step_tokens},
                        {"threads", job.settings.threads},
                        {"case_folder", write_path(job.settings.case_folder.string())},
                        {"batch_invariant", job.settings.batch_invariant},
                        {"so_far", std::move(so_far)}};
  return run_probe(message, [&](const Json& event) { listener(read_event(event)); });
}

CheckJob read_job(const Json& job) {
  CheckJob result{job.at("device").get<std::string>(),
                  read_optional<PowerMode>(job.at("power_mode")),
                  {read_path(job.at("model")), read_path(job.at("weight_file")),
                   read_optional<DType>(job.at("weight_dtype")), job.at("context").get<size_t>(),
                   read_path(job.at("mmproj")), job.at("is_encoder").get<bool>(),
                   read_optional<PolicyStage>(job.at("policy_stage")), read_path(job.at("backbone"))},
                  job.at("fingerprint").get<std::string>(),
                  {job.at("depth").get<ModelCheck::Depth>(),
                   {job.at("kv_dtype").get<DType>(), job.at("block_tokens").get<size_t>()},
                   job.at("step_tokens").get<size_t>(),
                   job.at("threads").get<size_t>(),
                   read_path(job.at("case_folder")),
                   job.at("batch_invariant").get<bool>()}};
  for (const Json& event : job.at("so_far")) result.so_far.push_back(read_event(event));
  return result;
}

void send_event(const ProbeMessenger& send, const Event& event) { send(write_event(event)); }

}  // namespace triga::verify
