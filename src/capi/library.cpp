// The calls about the library as a whole: its version, its settings and its log.
#include <array>
#include <filesystem>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/utf8.h"
#include "capi/arguments.h"
#include "capi/call.h"
#include "capi/returned.h"
#include "devices/qairt/runtime_path.h"
#include "platform/files.h"
#include "triga/log.h"

namespace triga::capi {
namespace {

std::map<std::string, std::string> variables_of(const triga_settings& settings) {
  std::map<std::string, std::string> variables;
  const auto set = [&](const char* variable, triga_string given, const char* what) {
    if (given.size != 0) variables[variable] = read_name(given, what);
  };
  set("TRIGA_HOME", settings.home, "home");
  set("TRIGA_PLUGIN_DIR", settings.plugin_folder, "plugin_folder");
  set("HF_ENDPOINT", settings.hub_endpoint, "hub_endpoint");
  set("HF_TOKEN", settings.hub_token, "hub_token");
  set("HF_HOME", settings.hub_home, "hub_home");
  if (settings.offline) variables["HF_HUB_OFFLINE"] = "1";
  if (const std::string path = read_name(settings.certificates, "certificates"); !path.empty()) {
    std::error_code error;
    const auto status = std::filesystem::status(path, error);
    if (error) fail(ErrorKind::kNotFound, "cannot use the certificates in {}: {}", path, error.message());
    // Of the variables that name a file, this one wins.
    variables[is_directory(status) ? "SSL_CERT_DIR" : "REQUESTS_CA_BUNDLE"] = path;
  }
  return variables;
}

LogSink sink_for(triga_log_callback callback, void* context) {
  if (callback == nullptr) return {};
  return [=](LogLevel level, std::string_view message) {
    if (is_exiting()) return;
    const std::string text = replace_invalid_utf8(message);
    const InLogCallback mark;
    // There is no call that its failure belongs to, and the work that logged should go on.
    guarded_close(
        [&] { callback(context, static_cast<triga_log_level>(level), {text.c_str(), text.size()}); });
  };
}

static_assert(static_cast<int>(LogLevel::kDebug) == TRIGA_LOG_DEBUG &&
              static_cast<int>(LogLevel::kError) == TRIGA_LOG_ERROR);

}  // namespace
}  // namespace triga::capi

using namespace triga;
using namespace triga::capi;

const char* triga_version() { return TRIGA_VERSION; }

const char* triga_status_name(triga_status status) {
  static constexpr std::array kNames = {"ok",
                                        "invalid_argument",
                                        "not_found",
                                        "invalid_file",
                                        "unsupported",
                                        "limit_exceeded",
                                        "context_overflow",
                                        "numeric",
                                        "out_of_memory",
                                        "io",
                                        "network",
                                        "cancelled",
                                        "internal",
                                        "device",
                                        "closed",
                                        "callback",
                                        "already_initialised"};
  return static_cast<size_t>(status) < kNames.size() ? kNames[status] : "unknown";
}

triga_status triga_set_qairt_runtime_path(triga_string path) {
  return guarded([&] {
    if (qairt::set_runtime_path(read_name(path, "the QAIRT runtime's path"))) return;
    throw CallError(
        TRIGA_ERROR_ALREADY_INITIALISED,
        "Triga is already initialised, and a process keeps its QAIRT runtime for good. Set the path "
        "before any settings, and before a bundle is loaded.");
  });
}

triga_status triga_init(const triga_settings* settings) {
  return guarded([&] {
    override_env(variables_of(read_struct_or_defaults(settings, "settings")));
    qairt::lock_runtime_path();
  });
}

triga_status triga_deinit() {
  return guarded([] {
    run_deinit_actions();
    override_env({});
    set_log_sink({}, LogLevel::kOff);
  });
}

triga_status triga_set_log(triga_log_callback callback, void* context, triga_log_level threshold) {
  return guarded([&] {
    if (threshold < TRIGA_LOG_DEBUG || threshold > TRIGA_LOG_ERROR)
      fail(ErrorKind::kInvalidArgument, "the threshold is {}, which is no TRIGA_LOG level", threshold);
    set_log_sink(sink_for(callback, context),
                 callback != nullptr ? static_cast<LogLevel>(threshold) : LogLevel::kOff);
  });
}
