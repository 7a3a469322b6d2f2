#include "placement/device_profile.h"

#include <cmath>
#include <thread>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>
#include <rapidcheck/gtest.h>

#include "placement/profile_json.h"
#include "probe/surroundings.h"
#include "support/refusal.h"
#include "support/temp_folder.h"

namespace triga::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

const DeviceInfo kNpu{
    .id = "HTP0:1", .kind = "npu", .description = "Hexagon", .driver = "v75", .library = "ggml 0.12.0"};

std::string sample() { return read_file(TEST_DATA "/version-1.json", kMiB); }

std::string sample_with(std::string_view old_text, std::string_view new_text) {
  std::string text = sample();
  return text.replace(text.find(old_text), old_text.size(), new_text);
}

class Profiles : public ::testing::Test {
 protected:
  void store(std::string_view text) const { folder_.write(file_.filename(), text); }
  void add_check(const std::string& model) const {
    profiles_.update(kNpu, [&](DeviceProfile& profile) { profile.checks[model] = {}; });
  }

  TempFolder folder_;
  ProfileFolder profiles_{folder_.path()};
  fs::path file_ = profiles_.file_of(kNpu);
  HeardLog log_;
};

// Every later release must pass this, with the sample as it is.
TEST_F(Profiles, VersionOneIsFoundAndRead) {
  folder_.write("HTP0_1-b5b9dd13b3d23414.json", sample());
  const DeviceCosts costs{.submit = 4e-4,
                          .per_byte = 2.5e-10,
                          .per_node = 3e-6,
                          .per_value = INFINITY,
                          .linear = {{DType::kBF16, {}}, {DType::kQ4_0, {{1, 2e-11}, {512, 3e-10}}}}};
  const Fault fault{.kind = Fault::Kind::kWrongResult,
                    .op = "linear",
                    .node = "layers.0.attn.o_proj",
                    .condition = Fault::Condition::kFusion,
                    .detail = "when fused with the add after it",
                    .error = 0.012,
                    .tolerance = 0.003,
                    .quarantined = {"layers.0.attn.o_proj", "layers.1.attn.o_proj"},
                    .case_file = "cases/o_proj.json"};
  const DeviceProfile expected{{{"burst", costs}},
                               {{"5f0c1e9a3b7d2468", {ModelCheck::Depth::kFull, {fault}}}}};
  EXPECT_EQ(profiles_.read(kNpu), expected);
  EXPECT_THAT(log_.lines, IsEmpty());
}

TEST_F(Profiles, AnotherDriverOrLibraryStartsAfresh) {
  store(sample());
  for (const auto field :
       {&DeviceInfo::id, &DeviceInfo::description, &DeviceInfo::driver, &DeviceInfo::library}) {
    DeviceInfo other = kNpu;
    other.*field += "/..\xff";
    EXPECT_EQ(profiles_.read(other), DeviceProfile());
    profiles_.update(other, [](DeviceProfile& profile) { profile.checks["m"] = {}; });
    EXPECT_EQ(profiles_.read(other).checks.size(), 1);
    EXPECT_EQ(profiles_.file_of(other).parent_path(), folder_.path());
  }
  EXPECT_EQ(read_file(file_, kMiB), sample());
  EXPECT_THAT(log_.lines, IsEmpty());
}

TEST_F(Profiles, TheCpuHasOneForEachInstructionSet) {
  const DeviceInfo cpu{.id = "CPU", .kind = "cpu", .description = "2 threads", .isa = "avx2"};
  EXPECT_EQ(profiles_.file_of(cpu), profiles_.file_of({.id = "CPU", .kind = "cpu", .isa = "avx2"}));
  EXPECT_NE(profiles_.file_of(cpu), profiles_.file_of({.id = "CPU", .kind = "cpu", .isa = "portable"}));
}

TEST_F(Profiles, ADamagedOneIsSetAsideWithOneWarningThatNamesTheField) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "is empty"},
      {sample().substr(0, 200), "not valid JSON"},
      {"[]", "no version"},
      {sample_with("\"version\": 1", "\"version\": \"1\""), "no version"},
      {sample_with("v75", "v73"), "device.driver is not \"v75\""},
      {sample_with("0.0004", "-1"), "costs.\"burst\".submit is -1"},
      {sample_with("0.0004", "NaN"), "not valid JSON"},
      {sample_with("0.0004", "1e300"), "from 0 to 3600"},
      {sample_with("0.0004", "null"), "submit is null"},
      {sample_with("\"per_node\"", "\"pernode\""), "per_node is missing"},
      {sample_with("512", "1"), "[1].rows is 1, and must be a whole number from 2"},
      {sample_with("\"rows\": 1,", "\"rows\": 1.5,"), "[0].rows is 1.5"},
      {sample_with("\"fusion\"", "\"often\""), "one of always, shape, fusion, host_copy"},
      {sample_with("\"layers.1.attn.o_proj\"", "7"), "quarantined[1] is 7, and must be a string"},
  };
  for (const auto& [text, cause] : cases) {
    store(text);
    log_.lines.clear();
    EXPECT_EQ(profiles_.read(kNpu), DeviceProfile());
    add_check("m");
    EXPECT_EQ(profiles_.read(kNpu).checks.size(), 1);
    EXPECT_THAT(log_.lines,
                ElementsAre(AllOf(HasSubstr(file_.string()), HasSubstr("damaged"), HasSubstr(cause))));
    EXPECT_EQ(read_file(file_.string() + ".damaged", kMiB), text);
  }
}

TEST_F(Profiles, WhatEditorsAndLaterReleasesAddIsNoDamage) {
  store(sample());
  const DeviceProfile expected = profiles_.read(kNpu);
  for (const std::string& text : {"\xef\xbb\xbf" + sample(), sample_with("512", "512.0"),
                                  sample_with("\"bf16\"", "\"mxfp4\": [], \"BF16\""),
                                  sample_with("\"submit\"", "\"note\": {}, \"submit\"")}) {
    store(text);
    EXPECT_EQ(profiles_.read(kNpu), expected);
  }
  EXPECT_THAT(log_.lines, IsEmpty());
}

TEST_F(Profiles, ALaterVersionIsLeftUntouched) {
  const std::string later = R"({"version": 2, "costs": "in another form"})";
  store(later);
  add_check("m");
  EXPECT_EQ(profiles_.read(kNpu), DeviceProfile());
  EXPECT_EQ(read_file(file_, kMiB), later);
  EXPECT_THAT(log_.lines, ElementsAre(HasSubstr("format version 2")));
}

TEST_F(Profiles, AFolderThatCannotBeMadeOnlyWarns) {
  const ProfileFolder blocked(folder_.write("file", "") / "devices");
  blocked.update(kNpu, [](DeviceProfile&) {});
  EXPECT_EQ(blocked.read(kNpu), DeviceProfile());
  EXPECT_THAT(log_.lines, ElementsAre(HasSubstr("is not saved")));
}

TEST_F(Profiles, NoUpdateIsLostToAnother) {
  std::vector<std::thread> writers;
  writers.reserve(8);
  for (int i = 0; i < 8; ++i) writers.emplace_back([this, i] { add_check(std::to_string(i)); });
  for (std::thread& writer : writers) writer.join();
  EXPECT_EQ(profiles_.read(kNpu).checks.size(), 8);
}

size_t up_to(size_t most) { return *rc::gen::resize(100, rc::gen::inRange<size_t>(0, most + 1)); }
double any_seconds() {
  return std::ldexp(static_cast<double>(up_to(1'000'000)) / 997, -static_cast<int>(up_to(60)));
}

std::string any_text() {
  std::string text;
  for (size_t left = up_to(4); left != 0; --left)
    text += std::array{"a", "\"", "\\", "\n", "é", " "}[up_to(5)];
  return text;
}

DeviceCosts::Curve any_curve() {
  DeviceCosts::Curve curve(up_to(4));
  size_t rows = 0;
  for (DeviceCosts::Point& point : curve) point = {rows += 1 + up_to(100), any_seconds()};
  return curve;
}

DeviceProfile any_profile() {
  DeviceProfile profile;
  for (size_t left = up_to(2); left != 0; --left) {
    DeviceCosts& costs = profile.costs[any_text()];
    costs = {any_seconds(), any_seconds(), any_seconds(), up_to(1) == 0 ? INFINITY : any_seconds(),
             any_curve()};
    if (up_to(2) == 0) costs.delta_rule = any_curve();
    if (up_to(2) == 0) costs.dense_attention = any_curve();
    for (size_t formats = up_to(3); formats != 0; --formats)
      costs.linear[*rc::gen::elementOf(kAllDTypes)] = any_curve();
  }
  for (size_t left = up_to(2); left != 0; --left) {
    ModelCheck& check = profile.checks[any_text()];
    check = {static_cast<ModelCheck::Depth>(up_to(1)), std::vector<Fault>(up_to(2)), any_text()};
    for (Fault& fault : check.faults) {
      fault = {.kind = static_cast<Fault::Kind>(up_to(3)),
               .op = any_text(),
               .node = any_text(),
               .condition = static_cast<Fault::Condition>(up_to(4)),
               .detail = any_text(),
               .error = up_to(1) == 0 ? INFINITY : any_seconds(),
               .tolerance = any_seconds(),
               .quarantined = std::vector(up_to(2), any_text()),
               .case_file = any_text()};
    }
  }
  return profile;
}

RC_GTEST_PROP(ProfileJson, ReadsBackWhatWasWritten, ()) {
  const DeviceProfile profile = any_profile();
  RC_ASSERT(profile_from_json(parse_json(dump_json(to_json(profile), 2), "it")) == profile);
}

RC_GTEST_PROP(ProfileJson, AnyOneValueChangedIsRefusedOrSound, ()) {
  Json json = parse_json(sample(), "it");
  const Json leaves = json.flatten();
  Json::json_pointer place(std::next(leaves.begin(), static_cast<int>(up_to(leaves.size() - 1))).key());
  if (up_to(2) == 0) place = place.parent_pointer();
  json[place] =
      Json::parse(R"([null, true, -1, 0, 0.5, 1e300, 18446744073709551615, "x", [], [[]], {}])")[up_to(10)];
  try {
    for (const auto& [setting, costs] : profile_from_json(json).costs) {
      for (const double seconds : {costs.submit, costs.per_byte, costs.per_node})
        RC_ASSERT(std::isfinite(seconds) && seconds >= 0);
      for (const auto& [format, curve] : costs.linear)
        RC_ASSERT((curve.size() < 2 || (0 < curve[0].rows && curve[0].rows < curve[1].rows)));
    }
  } catch (const Error& error) {
    RC_ASSERT(error.kind() == ErrorKind::kInvalidFile);
  }
}

}  // namespace
}  // namespace triga::test
