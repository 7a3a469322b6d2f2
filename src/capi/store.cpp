#include "capi/store.h"

#include <memory>

#include "capi/arguments.h"
#include "capi/returned.h"
#include "platform/files.h"

namespace triga::capi {
namespace {

struct Reported {
  std::string name;
  uint64_t done = 0;
  uint64_t total = 0;
};

const triga_stored_model* describe_stored(const hub::StoredModel& model, Returned& returned) {
  return returned.keep(
      triga_stored_model{.struct_size = sizeof(triga_stored_model),
                         .name = returned.string(model.name),
                         .state = returned.string(name(model.state)),
                         .problem = returned.string(model.problem),
                         .path = returned.string(model.path.string()),
                         .size_bytes = model.size_bytes,
                         .source = returned.string(model.source),
                         .commit = returned.string(model.commit),
                         .pulled_at = returned.string(model.pulled_at),
                         .runtime = returned.string(model.runtime ? name(*model.runtime) : "")});
}

}  // namespace

hub::PullOptions pull_options(const std::string& model, ProgressReporter progress) {
  // A pull that stands still says the same again, so that it can be cancelled.
  const auto latest = std::make_shared<Reported>(Reported{model});
  const auto report = [progress, latest] { progress.report(latest->name, latest->done, latest->total); };
  const auto on_progress = [latest, report](const hub::PullProgress& pull) {
    *latest = {std::string(pull.name), pull.done_bytes, pull.total_bytes};
    report();
  };
  return {.on_progress = on_progress, .on_waiting = report};
}

}  // namespace triga::capi

using namespace triga;
using namespace triga::capi;

triga_status triga_pull(triga_string name, triga_string local_path, triga_progress_callback on_progress,
                        void* context, const triga_stored_model** model) {
  return guarded([&] {
    clear_if_wanted(model);
    const std::string wanted = read_name(name, "the model's name");
    const std::string path = read_name(local_path, "local_path");
    const hub::PullOptions options = pull_options(wanted, {on_progress, context});
    hub::Store store;
    const hub::StoredModel stored =
        path.empty() ? store.pull(wanted, options) : store.pull_local(wanted, expand_user(path), options);
    Returned returned;
    if (model != nullptr) *model = returned.hand_over(describe_stored(stored, returned));
  });
}

triga_status triga_list_models(const triga_stored_models** models) {
  return guarded([&] {
    auto& result = result_in(models, "models");
    const std::vector<hub::StoredModel> stored = hub::Store().list();
    Returned returned;
    result = returned.hand_over(returned.keep(triga_stored_models{
        sizeof(triga_stored_models),
        returned.array(stored,
                       [&](const hub::StoredModel& model) { return describe_stored(model, returned); }),
        stored.size()}));
  });
}

triga_status triga_remove_model(triga_string name) {
  return guarded([&] { hub::Store().remove(read_name(name, "the model's name")); });
}
