#include "server/policy/policy_replies.h"

#include <bit>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "base/utf8.h"

namespace triga::server {
namespace {

std::string msgpack_of(const Json& value) {
  std::string bytes;
  Json::to_msgpack(value, bytes);
  return bytes;
}

std::string msgpack_bytes(std::string_view bytes) {
  return msgpack_of(Json::binary(std::vector<uint8_t>(bytes.begin(), bytes.end())));
}

// For keys and values that are packed already, as JSON has no binary key.
std::string msgpack_map(std::initializer_list<std::pair<std::string, std::string>> members) {
  TRIGA_CHECK(members.size() < 16);
  std::string bytes(1, static_cast<char>(0x80 + members.size()));
  for (const auto& [key, value] : members) bytes.append(key).append(value);
  return bytes;
}

std::string msgpack_actions(const std::vector<float>& actions, const PolicyInfo& info) {
  const std::string_view data(reinterpret_cast<const char*>(actions.data()), actions.size() * sizeof(float));
  return msgpack_map({
      {msgpack_bytes("__ndarray__"), msgpack_of(true)},
      {msgpack_bytes("data"), msgpack_bytes(data)},
      {msgpack_bytes("dtype"), msgpack_of(std::endian::native == std::endian::little ? "<f4" : ">f4")},
      {msgpack_bytes("shape"), msgpack_of(Json::array({info.chunk_size, info.action_size}))},
  });
}

}  // namespace

std::string metadata_message(std::string_view model, const PolicyInfo& info) {
  Json cameras = Json::array();
  for (const PolicyCamera& camera : info.cameras)
    cameras.push_back({{"name", camera.name}, {"width", camera.width}, {"height", camera.height}});
  return msgpack_of({{"model", replace_invalid_utf8(model)},
                     {"family", info.family},
                     {"cameras", std::move(cameras)},
                     {"state_size", info.state_size},
                     {"action_size", info.action_size},
                     {"chunk_size", info.chunk_size},
                     {"action_steps", info.action_steps},
                     {"noise_size", info.noise_size},
                     {"max_task_tokens", info.max_task_tokens}});
}

std::string actions_message(const ActionChunk& chunk, const PolicyInfo& info, double queue_time,
                            double total_time) {
  const PolicyProfile& profile = chunk.profile;
  const Json timings = {
      {"prepare_time", profile.prepare_time},        {"vision_time", profile.vision_time},
      {"prefix_time", profile.prefix_time},          {"expert_time", profile.expert_time},
      {"wait_time", profile.wait_time + queue_time}, {"latency", profile.latency + queue_time},
      {"prefix_tokens", profile.prefix_tokens}};
  const auto in_ms = [](double seconds) { return msgpack_of({{"infer_ms", 1000 * seconds}}); };
  return msgpack_map({
      {msgpack_of("actions"), msgpack_actions(chunk.actions, info)},
      {msgpack_of("timings"), msgpack_of(timings)},
      {msgpack_of("ran_on"), msgpack_of(chunk.ran_on)},
      {msgpack_of("policy_timing"), in_ms(profile.latency - profile.wait_time)},
      {msgpack_of("server_timing"), in_ms(total_time)},
  });
}

}  // namespace triga::server
