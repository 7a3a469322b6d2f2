// nlohmann's writer is the oracle of the reader. It has no binary keys, which test_policy.py sends.
#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>
#include <rapidcheck/gtest.h>

#include "base/json.h"
#include "base/utf8.h"
#include "server/policy/sent_observation.h"
#include "support/refusal.h"

namespace triga::server {
namespace {

using namespace std::string_literals;
using test::HasSubstr;

std::string packed_json(const Json& value) {
  std::string bytes;
  Json::to_msgpack(value, bytes);
  return bytes;
}

Json unpacked_json(const Packed& packed) {
  if (const auto* truth = packed.as<bool>()) return *truth;
  if (const auto* number = packed.as<uint64_t>()) return *number;
  if (const auto* number = packed.as<int64_t>()) return *number;
  if (const auto* number = packed.as<double>()) return *number;
  if (const auto* text = packed.as<Packed::Text>()) return std::string(text->bytes);
  if (const auto* bytes = packed.as<Packed::Bytes>())
    return Json::binary(std::vector<uint8_t>(bytes->bytes.begin(), bytes->bytes.end()));
  Json all;
  if (const auto* list = packed.as<Packed::List>()) {
    all = Json::array();
    for (const Packed& item : list->items) all.push_back(unpacked_json(item));
  } else if (const auto* map = packed.as<Packed::Map>()) {
    all = Json::object();
    for (size_t i = 0; i < map->items.size(); i += 2)
      all[unpacked_json(map->items[i]).get<std::string>()] = unpacked_json(map->items[i + 1]);
  }
  return all;
}

// Its numbers and lengths have every width.
Json any_packable(size_t depth) {
  const auto below = [](int end) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(0, end)); };
  const uint64_t bits = *rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<uint64_t>()) >> below(64);
  const size_t length = *rc::gen::element<size_t>(0, 1, 31, 32, 255, 256, 65535, 65536);
  switch (below(depth == 0 ? 8 : 12)) {
    case 0: return {};
    case 1: return bits % 2 == 0;
    case 2: return bits;
    case 3: return -1 - static_cast<int64_t>(bits >> 1);
    case 4: return static_cast<float>(bits) / 8;
    case 5: return static_cast<double>(bits) / -3;
    case 6: return std::string(length, static_cast<char>(bits));
    case 7: return Json::binary(std::vector<uint8_t>(length, static_cast<uint8_t>(bits)));
    default: break;
  }
  Json all = bits % 2 == 0 ? Json::array() : Json::object();
  for (int i = below(20); i > 0; --i)
    (all.is_array() ? all[all.size()] : all[std::to_string(i)]) = any_packable(depth - 1);
  return all;
}

std::string msgpack_refusal(ErrorKind kind, const std::string& message) {
  return test::refusal(kind, [&] { read_msgpack(message); });
}

RC_GTEST_PROP(Msgpack, ReadsWhatAnotherLibraryWrote, ()) {
  const Json value = any_packable(2);
  const std::string message = packed_json(value);
  RC_ASSERT(unpacked_json(read_msgpack(message)) == value);
}

RC_GTEST_PROP(Msgpack, RefusesAMessageThatIsCutOrGoesOn, ()) {
  const std::string message = packed_json(any_packable(2));
  RC_ASSERT_THROWS_AS(read_msgpack(message.substr(0, *rc::gen::inRange<size_t>(0, message.size()))), Error);
  RC_ASSERT_THROWS_AS(read_msgpack(message + *rc::gen::arbitrary<char>()), Error);
}

TEST(Msgpack, ReadsFormsThatAreLongerThanTheyNeedBe) {
  EXPECT_EQ(unpacked_json(read_msgpack(
                "\xdd\0\0\0\2\xd1\0\5\xdf\0\0\0\1\xdb\0\0\0\1k\xd3\xff\xff\xff\xff\xff\xff\xff\xfe"s)),
            Json::parse(R"([5, {"k": -2}])"));
  EXPECT_NE(read_msgpack("\xd0\5").as<uint64_t>(), nullptr);
}

TEST(Msgpack, PassesOverExtensionsOfEverySize) {
  for (const size_t size : {0, 1, 2, 3, 4, 8, 16, 256, 65536}) {
    const std::string message = packed_json(Json::array({Json::binary(std::vector<uint8_t>(size), 1), 7}));
    const std::vector<Packed> items = read_msgpack(message).as<Packed::List>()->items;
    EXPECT_EQ(items.at(0).kind(), "an extension type");
    EXPECT_EQ(unpacked_json(items.at(1)), 7);
  }
}

TEST(Msgpack, BelievesNoLengthThatTheMessageCannotHold) {
  for (const char tag : {'\xc6', '\xc9', '\xdb', '\xdd', '\xdf'})
    EXPECT_THAT(msgpack_refusal(ErrorKind::kInvalidFile, tag + "\xff\xff\xff\xff..."s), HasSubstr("cut off"));
}

TEST(Msgpack, LimitsDepthAndValues) {
  const std::string deepest = std::string(kMaxMsgpackDepth, '\x91') + '\1';
  EXPECT_EQ(read_msgpack(deepest).kind(), "a list");
  EXPECT_THAT(msgpack_refusal(ErrorKind::kLimitExceeded, '\x91' + deepest), HasSubstr("deeper than 16"));

  const std::string longest = "\xdc\xff\xff" + std::string(kMaxMsgpackValues - 1, '\1');
  EXPECT_EQ(read_msgpack(longest).kind(), "a list");
  EXPECT_THAT(msgpack_refusal(ErrorKind::kLimitExceeded, '\x91' + longest), HasSubstr("more than 65536"));
}

Json array_json(const char* dtype, const std::vector<size_t>& shape, size_t bytes) {
  return {{"__ndarray__", true},
          {"data", Json::binary(std::vector<uint8_t>(bytes))},
          {"dtype", dtype},
          {"shape", shape}};
}

Json observation_json() {
  return {{"observation/state", {1, -2, 0.5}},
          {"images", {{"front", array_json("|u1", {2, 1, 3}, 6)}}},
          {"observation/wrist_image", array_json("<f2", {1, 3, 1, 2}, 12)},
          {"noise", array_json(">i2", {2, 2}, 8)},
          {"prompt", "Go"}};
}

const PolicyInfo kSmallPolicy{
    .cameras = {{"wrist"}, {"front"}}, .state_size = 3, .chunk_size = 2, .noise_size = 2};

TEST(SentObservation, GivesEachViewItsCameraAndLayout) {
  const std::string message = packed_json(observation_json());
  const SentObservation sent(read_msgpack(message), kSmallPolicy);
  const Observation observation = sent.view();
  EXPECT_EQ(std::vector(observation.state.begin(), observation.state.end()),
            (std::vector{1.0F, -2.0F, 0.5F}));
  ASSERT_EQ(observation.views.size(), 2U);
  const auto facts = [](const CameraView& view) {
    return std::tuple(std::string(view.camera), view.width, view.height, view.channels_first);
  };
  EXPECT_EQ(facts(observation.views[0]), std::tuple("front"s, size_t{1}, size_t{2}, false));
  EXPECT_EQ(facts(observation.views[1]), std::tuple("wrist"s, size_t{2}, size_t{1}, true));
}

TEST(SentObservation, RefusesAShapeWhoseSizeWrapsRound) {
  Json observation = observation_json();
  observation["images"]["front"] = array_json("|u1", {size_t{1} << 32, size_t{1} << 32, 3}, 0);
  const std::string message = packed_json(observation);
  EXPECT_THAT(test::refusal(ErrorKind::kInvalidArgument,
                            [&] { const SentObservation sent(read_msgpack(message), kSmallPolicy); }),
              HasSubstr("do not fit its shape"));
}

RC_GTEST_PROP(SentObservation, IsWholeOrRefusedWhateverTheDamage, ()) {
  const std::string good = packed_json(observation_json());
  const char byte = *rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<char>());
  for (size_t at = 0; at < good.size(); ++at) {
    std::string message = good;
    message[at] = byte;
    try {
      const SentObservation sent(read_msgpack(message), kSmallPolicy);
      for (const CameraView& view : sent.view().views) {
        const size_t values = std::visit([](const auto& pixels) { return pixels.size(); }, view.pixels);
        RC_ASSERT(values == 3 * view.width * view.height);
      }
    } catch (const Error& error) {
      RC_ASSERT(!find_invalid_utf8(error.what()));
    }
  }
}

}  // namespace
}  // namespace triga::server
