#include "placement/probe/probe_process.h"

#include <array>

#include <nlohmann/json.hpp>

#include "placement/probe/survey.h"
#include "platform/child_process.h"
#include "platform/dynamic_library.h"
#include "probe/surroundings.h"
#include "support/refusal.h"
#include "support/temp_folder.h"

namespace triga::test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using End = ProbeOutcome::End;

// An installation in which triga-probe is a shell script. Its channel is descriptor 3.
class Scripted : public ::testing::Test {
 protected:
  Scripted() { folder_.write("lib/libtriga-unused.so", ""); }

  void install(const std::string& script) const {
    fs::permissions(folder_.write("lib/triga-probe", "#!/bin/sh\nulimit -c 0\n" + script),
                    fs::perms::owner_all);
  }

  ProbeOutcome run(const std::string& script, double patience = kProbePatience) {
    install(script);
    return run_probe(
        {{"job", "any"}}, [&](const Json& message) { heard_.push_back(dump_json(message)); }, patience);
  }

  TempFolder folder_;
  fs::path profiles_ = folder_.path() / "devices";
  ScopedVariable plugins_{"TRIGA_PLUGIN_DIR", folder_.path() / "lib"};
  ScopedVariable no_timeout_{"TRIGA_PROBE_TIMEOUT", ""};
  std::vector<std::string> heard_;
};

TEST_F(Scripted, MessagesAndTheLogArriveAndOutputDoesNot) {
  const HeardLog log;
  const ProbeOutcome outcome = run(R"(echo '{"message": "from a driver"}'
      echo "{\"message\": $(cat <&3)}" >&3
      echo '{"log": 0, "text": "quiet"}' >&3
      echo '{"log": 2, "text": "loud {}"}' >&3
      echo '{"done": true}' >&3
      kill -SEGV $$)");
  EXPECT_EQ(outcome.end, End::kDone);
  EXPECT_THAT(heard_, ElementsAre(R"({"job":"any"})"));
  EXPECT_THAT(log.lines, ElementsAre("loud {}"));
}

TEST_F(Scripted, ACrashComesWithItsSignalAndItsLastWords) {
  const ProbeOutcome outcome =
      run(R"(echo '{"message": 1}' >&3; seq 9; printf 'bad\033op\n' >&2; kill -ABRT $$)");
  EXPECT_EQ(outcome.end, End::kCrashed);
  EXPECT_EQ(outcome.detail, "SIGABRT, after it wrote: 7 | 8 | 9 | bad op");
  EXPECT_THAT(heard_, ElementsAre("1"));
}

TEST_F(Scripted, LeavingEarlyOrGarblingTheChannelIsACrash) {
  EXPECT_EQ(run("exit 0").detail, "exit status 0");
  for (const std::string line : {"noise", "[]", "{}", R"({"log": "x"})"})
    EXPECT_EQ(run("echo '" + line + "' >&3; sleep 1000").detail, "a garbled message");
}

TEST_F(Scripted, NeitherOutputNorALogHidesAHang) {
  for (const char* script : {"sleep 1000", "exec 3>&-; yes", R"(yes '{"log": 0, "text": ""}' >&3)"}) {
    const ProbeOutcome outcome = run(script, 0.1);
    EXPECT_EQ(outcome.end, End::kHung);
    EXPECT_THAT(outcome.detail, HasSubstr("no word for 0.1 s"));
  }
}

TEST_F(Scripted, TheTimeoutCanBeSet) {
  const ScopedVariable timeout("TRIGA_PROBE_TIMEOUT", "0.05");
  EXPECT_EQ(run("sleep 1000").detail, "no word for 0.05 s");
  for (const char* bad : {"soon", "0", "-1", "nan", "inf", "5s"}) {
    const ScopedVariable setting("TRIGA_PROBE_TIMEOUT", bad);
    EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [&] { run(""); }), HasSubstr("TRIGA_PROBE_TIMEOUT"));
  }
}

TEST_F(Scripted, BeingStoppedFromOutsideIsNoFinding) {
  EXPECT_THAT(refusal(ErrorKind::kCancelled, [&] { run("kill -TERM $$"); }), HasSubstr("SIGTERM"));
  EXPECT_THAT(refusal(ErrorKind::kOutOfMemory, [&] { run("kill -KILL $$"); }), HasSubstr("memory"));
}

TEST_F(Scripted, ASurveyThatCrashesIsAProblemAndIsNotRemembered) {
  install("kill -SEGV $$");
  const FoundDevices found = survey_accelerators();
  EXPECT_THAT(found.problems, ElementsAre(AllOf(HasSubstr("crashed"), HasSubstr("SIGSEGV"))));
  remember_survey(profiles_, found);
  EXPECT_FALSE(known_to_have_no_accelerator(profiles_));
}

TEST_F(Scripted, OnlyASurveyWithNoHardwareIsRemembered) {
  remember_survey(profiles_, {.devices = {{.kind = "gpu", .software = true}}});
  EXPECT_TRUE(known_to_have_no_accelerator(profiles_));
  remember_survey(profiles_, {.devices = {{.kind = "gpu", .software = true}, {.kind = "npu"}}});
  EXPECT_FALSE(known_to_have_no_accelerator(profiles_));
}

TEST_F(Scripted, WhatCouldBringAnAcceleratorVoidsTheNote) {
  const ScopedVariable backend("GGML_BACKEND_PATH", folder_.path() / "backend.so");
  const ScopedVariable data("XDG_DATA_DIRS", folder_.path() / "share");
  for (const char* file : {"lib/libtriga-unused.so", "lib/libggml-new.so", "backend.so",
                           "share/vulkan/icd.d/a.json", "devices/no-accelerator"}) {
    remember_survey(profiles_, {});
    EXPECT_TRUE(known_to_have_no_accelerator(profiles_));
    folder_.write(file, "changed");
    EXPECT_FALSE(known_to_have_no_accelerator(profiles_)) << file;
  }
  remember_survey(profiles_, {});
  for (const char* name :
       {"GGML_X", "VK_X", "OCL_X", "LD_LIBRARY_PATH", "TRIGA_GGML_BACKENDS", "UNRELATED"}) {
    const ScopedVariable variable(name, "changed");
    EXPECT_EQ(known_to_have_no_accelerator(profiles_), name == std::string("UNRELATED")) << name;
  }
}

TEST(Probe, AJobsErrorKeepsItsKind) {
  EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [] { run_probe({{"job", "dance"}}, {}); }),
              HasSubstr("no job \"dance\""));
}

TEST(Probe, RefusesAParentOfAnotherVersion) {
  ChildProcess child(executable_path().parent_path() / "../../lib/triga/triga-probe",
                     std::array<std::string, 1>{"0.0.0"}, R"({"job": "survey"})");
  EXPECT_THAT(child.read_line(kProbePatience).value_or(""), AllOf(HasSubstr("error"), HasSubstr("0.0.0")));
}

}  // namespace
}  // namespace triga::test
