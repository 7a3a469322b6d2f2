#include "diagnose/governor_check.h"

#include <map>
#include <string>

#include "base/error.h"
#include "base/log.h"
#include "platform/governors.h"
#include "platform/resources.h"

namespace triga {

void check_governors(bool strict, const std::filesystem::path& root) {
  std::vector<Governor> governors = read_governors(allowed_cpus(), root);
  std::erase_if(governors, [](const Governor& governor) { return governor.policy == "performance"; });
  if (governors.empty()) return;

  std::map<std::string, std::string> devices_by_policy;
  for (const Governor& governor : governors) {
    std::string& devices = devices_by_policy[governor.policy];
    devices += (devices.empty() ? "" : ", ") + governor.device;
  }
  std::string found;
  for (const auto& [policy, devices] : devices_by_policy) {
    found += fmt::format("{}{} on {}", found.empty() ? "" : " and ", quote(policy), devices);
  }
  const std::string message = fmt::format(
      "the governor is {}, so timings may be low and unsteady. As root, write \"performance\" to {}{}.",
      found, governors[0].file.string(), governors.size() > 1 ? ", and likewise for the others" : "");
  if (strict) fail(ErrorKind::kUnsupported, "--strict refuses to run: {}", message);
  log_warning("{}", message);
}

}  // namespace triga
