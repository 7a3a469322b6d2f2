#include "formats/qairt/htp_settings.h"

#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"
#include "formats/qairt/graph_entry.h"

namespace triga::qairt {
namespace {

constexpr uint32_t kMostOfHtpNumber = INT32_MAX;

std::optional<uint32_t> read_htp_number(const JsonSection& section, std::string_view key) {
  const std::optional<int64_t> value = section.integer(key);
  if (!value) return std::nullopt;
  checked_number(section.file(), section.path_of(key), static_cast<double>(*value), {0, kMostOfHtpNumber});
  return static_cast<uint32_t>(*value);
}

unsigned read_dsp_arch(const JsonSection& device) {
  const std::string text = to_lower(device.string("dsp_arch").value_or("v0"));
  const std::optional<size_t> number = number_between(text, "v", "");
  if (!number || *number > kMostOfHtpNumber) {
    fail(ErrorKind::kInvalidFile, "{}: {} is {}, not an architecture such as \"v73\"", device.file(),
         device.path_of("dsp_arch"), quote(text));
  }
  return static_cast<unsigned>(*number);
}

// 0 is "not given".
void settle_htp_number(const JsonSection& device, std::string_view what, unsigned stated, unsigned& known) {
  if (stated != 0 && known != 0 && stated != known) {
    fail(ErrorKind::kInvalidFile,
         "{}: {} is {}, but the bundle also says that it was built for {}. See chipset_attributes in {}.",
         device.file(), device.path_of(what), stated, known, kMetadataFile);
  }
  known = std::max(known, stated);
}

// The first core that states a setting decides it for all.
void read_htp_device(const JsonSection& device, HtpSettings& htp) {
  settle_htp_number(device, "dsp_arch", read_dsp_arch(device), htp.architecture);
  for (const std::string_view key : {"soc_model", "soc_id"})  // the second is its older name
    settle_htp_number(device, key, read_htp_number(device, key).value_or(0), htp.soc_model);
  const std::vector<JsonSection> cores = device.sections("cores");
  htp.cores = std::max(htp.cores, cores.size());
  for (const JsonSection& core : cores) {
    if (htp.perf_profile.empty()) htp.perf_profile = core.string("perf_profile").value_or("");
    if (!htp.rpc_control_latency) htp.rpc_control_latency = read_htp_number(core, "rpc_control_latency");
  }
}

}  // namespace

HtpSettings read_htp_settings(const BundleFiles& files) {
  const JsonSection chipset = files.metadata.section("chipset_attributes");
  HtpSettings htp{.architecture = read_htp_number(chipset, "htp_version").value_or(0),
                  .soc_model = read_htp_number(chipset, "soc_model").value_or(0),
                  .chipset = std::string(chipset.string("name").value_or(""))};
  // The exporter names this file even when it does not write it.
  std::string_view name = files.dialog.section("engine").section("backend").string("extensions").value_or("");
  if (name.empty()) name = "htp_backend_ext_config.json";
  if (const std::optional<JsonSection> file = open_optional_json(files.folder, name, files.dialog.file())) {
    for (const JsonSection& device : file->sections("devices")) read_htp_device(device, htp);
  }
  return htp;
}

}  // namespace triga::qairt
