#include "placement/device_choice.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "support/refusal.h"
#include "triga/log.h"

namespace triga::test {
namespace {

using ::testing::ElementsAre;

FoundDevices board() {
  return {{{.id = "GPUOpenCL", .kind = "gpu"},
           {.id = "Vulkan0", .kind = "gpu", .software = true},
           {.id = "HTP0:0", .kind = "npu"},
           {.id = "HTP1:0", .kind = "npu"}}};
}

std::vector<std::string> ids(std::string_view name) { return resolve_devices(name, board()).ids(); }

TEST(DeviceChoice, EachAliasHasItsMeaning) {
  EXPECT_THAT(ids("cpu"), ElementsAre("CPU"));
  EXPECT_THAT(ids("Reference"), ElementsAre("REFERENCE"));
  EXPECT_THAT(ids("gpu"), ElementsAre("GPUOpenCL"));
  EXPECT_THAT(ids("NPU"), ElementsAre("HTP0:0"));
  EXPECT_THAT(ids("hybrid"), ElementsAre("GPUOpenCL", "Vulkan0", "HTP0:0", "HTP1:0", "CPU"));
  EXPECT_THAT(ids("auto"), ElementsAre("GPUOpenCL", "HTP0:0", "HTP1:0", "CPU"));
  EXPECT_EQ(ids(""), ids("auto"));
  EXPECT_THAT(ids("htp1:0, HTP0:0"), ElementsAre("HTP1:0", "HTP0:0"));
  EXPECT_THAT(resolve_devices("hybrid", {}).ids(), ElementsAre("CPU"));
}

TEST(DeviceChoice, EveryNameMeansTheNpuForABundle) {
  std::vector<std::string> warnings;
  set_log_sink([&](LogLevel, std::string_view message) { warnings.emplace_back(message); },
               LogLevel::kWarning);
  const auto choose = [&](const ParallelConfig& config) {
    warnings.clear();
    EXPECT_EQ(choose_devices(config, "", Runtime::kQairt).runtime, Runtime::kQairt);
    return warnings;
  };
  for (const char* name : {"", "auto", "NPU", "HTP0"})
    EXPECT_THAT(choose({.device = name, .offload_layers = 0}), ElementsAre());
  for (const char* name : {"cpu", "gpu", "hybrid", "reference", "HTP0,HTP1", "CUDA0"})
    EXPECT_THAT(choose({.device = name}), ElementsAre(AllOf(HasSubstr("NPU alone"), HasSubstr(name))));
  EXPECT_THAT(choose({.stage_devices = {{"vision", "cpu"}}}), ElementsAre(HasSubstr("cpu")));
  EXPECT_THAT(refusal(ErrorKind::kUnsupported, [&] { choose({.batch_invariant = true}); }),
              HasSubstr("batch-invariant"));
  set_log_sink({}, LogLevel::kOff);
}

TEST(DeviceChoice, OnlyANamedDeviceIsBinding) {
  for (const char* name : {"gpu", "npu", "Vulkan0"})
    EXPECT_TRUE(resolve_devices(name, board()).binding) << name;
  for (const char* name : {"auto", "hybrid"}) EXPECT_FALSE(resolve_devices(name, board()).binding) << name;
}

TEST(DeviceChoice, AutoTakesOurOwnGpuWithNoMeasurement) {
  FoundDevices found = board();
  for (const char* id : {"CUDA0", "CUDA1"})
    found.devices.push_back(
        {.id = id, .kind = "gpu", .invariant_on_request = true, .best_step_tokens = 2048});
  const DeviceChoice choice = resolve_devices("auto", found);
  EXPECT_THAT(choice.ids(), ElementsAre("CUDA0"));
  EXPECT_FALSE(choice.by_cost || choice.binding);
  EXPECT_TRUE(choice.verified_only);
  EXPECT_EQ(choice.best_step_tokens(), 2048);
  EXPECT_TRUE(resolve_devices("hybrid", found).by_cost);
}

TEST(DeviceChoice, AnAbsentDeviceListsTheChoicesAndWhatFailedToLoad) {
  EXPECT_THAT(
      refusal(ErrorKind::kNotFound, [] { ids("HTP0:0,TPU"); }),
      AllOf(HasSubstr("\"TPU\""), HasSubstr("auto, cpu, hybrid, reference, gpu, npu, GPUOpenCL, Vulkan0")));
  EXPECT_THAT(
      refusal(ErrorKind::kNotFound, [] { resolve_devices("npu", {{}, {"libggml-hexagon.so is too old"}}); }),
      HasSubstr("reference\n  libggml-hexagon.so is too old"));
}

TEST(DeviceChoice, AListNamesEachAcceleratorOnce) {
  EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [] { ids("npu,HTP0:0"); }), HasSubstr("HTP0:0 twice"));
  for (const char* list : {"HTP0:0,cpu", "HTP0:0,", ",", "auto,gpu"})
    EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [&] { ids(list); }), HasSubstr("only accelerators"))
        << list;
}

RC_GTEST_PROP(DeviceChoice, AnyNameGivesDevicesOrAnError, ()) {
  std::string name;
  for (const std::string& piece : *rc::gen::container<std::vector<std::string>>(
           rc::gen::oneOf(rc::gen::element<std::string>(",", " ", "gpu", "HTP0:0", "cpu"),
                          rc::gen::arbitrary<std::string>())))
    name += piece;
  try {
    RC_ASSERT(!ids(name).empty());
  } catch (const Error& error) {
    RC_ASSERT(error.kind() == ErrorKind::kNotFound || error.kind() == ErrorKind::kInvalidArgument);
  }
}

TEST(PowerMode, EveryNameComesBackAndDefaultStaysUnset) {
  for (const char* text : {"low_power_saver", "power_saver", "high_power_saver", "low_balanced", "balanced",
                           "high_performance", "sustained_high_performance", "burst"}) {
    const std::optional<PowerMode> mode = parse_power_mode(text);
    EXPECT_EQ(mode ? name(*mode) : "", text);
  }
  EXPECT_EQ(parse_power_mode(""), std::nullopt);
  EXPECT_EQ(parse_power_mode("default"), std::nullopt);
  EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [] { parse_power_mode("turbo"); }),
              AllOf(HasSubstr("\"turbo\""), HasSubstr("low_power_saver"), HasSubstr("burst")));
}

}  // namespace
}  // namespace triga::test
