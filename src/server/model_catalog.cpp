#include "server/model_catalog.h"

#include <chrono>
#include <ctime>
#include <iomanip>
#include <sstream>

#include "base/error.h"
#include "formats/policy/policy_checkpoint.h"
#include "hub/entry.h"
#include "server/api_error.h"

namespace triga::server {
namespace {

using State = hub::StoredModel::State;

int64_t unix_time(const std::string& utc) {
  std::tm parts{};
  if (!(std::istringstream(utc) >> std::get_time(&parts, "%Y-%m-%dT%H:%M:%SZ"))) return 0;
  namespace chrono = std::chrono;
  const chrono::sys_days day = chrono::year(1900 + parts.tm_year) / (1 + parts.tm_mon) / parts.tm_mday;
  const chrono::sys_seconds moment =
      day + chrono::hours(parts.tm_hour) + chrono::minutes(parts.tm_min) + chrono::seconds(parts.tm_sec);
  return moment.time_since_epoch().count();
}

}  // namespace

const ModelSource& ModelCatalog::set_main(const std::string& name, const std::filesystem::path& path) {
  return main_.emplace(ModelSource{name, absolute(path), "", std::time(nullptr), /*is_main=*/true});
}

// The main model may be in the store too, and is loaded once whichever name is used.
ModelSource ModelCatalog::source_of(const hub::StoredModel& model) const {
  if (std::error_code ignored; main_ && equivalent(main_->path, model.path, ignored)) return *main_;
  return {model.name, model.path, fmt::format("{} {}", model.pulled_at, model.size_bytes),
          unix_time(model.pulled_at)};
}

ModelSource ModelCatalog::find(const std::optional<std::string>& name) const {
  if (main_ && name.value_or(main_->name) == main_->name) return *main_;
  if (!name) {
    throw ApiError(400, "missing_required_parameter",
                   "the request names no model. GET /v1/models lists them.", "model");
  }
  // hub::resolve_model would take the name for a path, or pull it.
  const auto parsed = hub::try_parse_model_name(*name);
  const auto stored = parsed ? hub::find_model(store_.root(), *parsed) : std::nullopt;
  if (stored && stored->state == State::kReady) {
    if (!is_policy_folder(stored->path)) return source_of(*stored);
    throw ApiError(
        400, "unsupported_value",
        fmt::format(
            "{0} is a robot policy, which gives actions and no text. Serve it with \"triga serve {0}\", "
            "and connect with openpi's WebSocket client.",
            stored->name),
        "model");
  }
  const std::string message =
      stored
          ? fmt::format("the store's copy of {} is damaged, or has no weights. Pull it again.", stored->name)
          : fmt::format("this server has no model {}. GET /v1/models lists those that it has.", quote(*name));
  throw ApiError(404, "model_not_found", message, "model");
}

std::vector<ModelSource> ModelCatalog::list() const {
  std::vector<ModelSource> sources;
  if (main_) sources.push_back(*main_);
  for (const hub::StoredModel& model : store_.list()) {
    if (model.state != State::kReady || is_policy_folder(model.path)) continue;
    if (ModelSource source = source_of(model); !main_ || source.name != main_->name) {
      sources.push_back(std::move(source));
    }
  }
  return sources;
}

}  // namespace triga::server
