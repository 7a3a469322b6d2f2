#include "diagnose/governor_check.h"

#include <string>

#include "platform/resources.h"
#include "support/refusal.h"
#include "support/temp_folder.h"

namespace triga::test {
namespace {

class GovernorCheck : public ::testing::Test {
 protected:
  void set_cpu(size_t cpu, const std::string& policy) const {
    root_.write("sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/cpufreq/scaling_governor",
                policy + '\n');
  }
  void set_devfreq(const std::string& device, const std::string& policy) const {
    root_.write("sys/class/devfreq/" + device + "/governor", policy + '\n');
  }
  void check(bool strict = true) const { check_governors(strict, root_.path()); }
  std::string refused() const {
    return refusal(ErrorKind::kUnsupported, [&] { check(); });
  }

 private:
  TempFolder root_;
};

TEST_F(GovernorCheck, OnlyOurCpusAndTheMemoryMatter) {
  EXPECT_NO_THROW(check());
  set_cpu(allowed_cpus().back(), "performance");
  set_cpu(allowed_cpus().back() + 1, "powersave");
  set_devfreq("dmc", "performance");
  set_devfreq("fb000000.gpu", "simple_ondemand");
  EXPECT_NO_THROW(check());
}

TEST_F(GovernorCheck, StrictRefusesAScalingCpu) {
  set_cpu(allowed_cpus().back(), "schedutil");
  EXPECT_THAT(refused(), AllOf(HasSubstr("schedutil"), HasSubstr("cpufreq/scaling_governor")));
  EXPECT_NO_THROW(check(/*strict=*/false));
}

TEST_F(GovernorCheck, StrictRefusesScalingMemory) {
  set_devfreq("dmc", "dmc_ondemand");
  set_devfreq("soc:qcom,cpu-llcc-ddr-bw", "bw_hwmon");
  EXPECT_THAT(refused(), AllOf(HasSubstr("\"dmc_ondemand\" on dmc"), HasSubstr("ddr-bw")));
}

}  // namespace
}  // namespace triga::test
