#include "server/server.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/log.h"
#include "base/spelling.h"
#include "engine/model.h"
#include "engine/policy/policy_model.h"
#include "platform/resources.h"
#include "server/access.h"
#include "server/generation.h"
#include "server/http_server.h"
#include "server/http_text.h"
#include "server/limits.h"
#include "server/lookup_replies.h"
#include "server/page/page.h"
#include "server/policy/policy_service.h"

namespace triga::server {
namespace {

// Several, so that a long prompt or a large schema delays no short request.
constexpr size_t kPlanningThreads = 4;

enum class Resource { kPage, kHealth, kMetrics, kModelList, kModel, kTask };

struct Route {
  std::string_view path;
  Resource resource;
  Task task{};

  std::string_view method() const { return resource == Resource::kTask ? "POST" : "GET"; }
  bool needs_key() const { return resource != Resource::kPage && resource != Resource::kHealth; }
  bool is_for_language_models() const {
    return resource != Resource::kHealth && resource != Resource::kMetrics;
  }
};

constexpr std::array<Route, 15> kRoutes = {{
    {"/", Resource::kPage},
    {"/health", Resource::kHealth},
    {"/healthz", Resource::kHealth},
    {"/metrics", Resource::kMetrics},
    {"/v1/models", Resource::kModelList},
    {"/v1/models/", Resource::kModel},  // and then a name
    {"/v1/chat/completions", Resource::kTask, Task::kChat},
    {"/v1/completions", Resource::kTask, Task::kCompletion},
    {"/v1/embeddings", Resource::kTask, Task::kEmbedding},
    {"/v1/audio/transcriptions", Resource::kTask, Task::kTranscription},
    {"/v1/audio/translations", Resource::kTask, Task::kTranslation},
    {"/v1/chat/completions/render", Resource::kTask, Task::kRenderChat},
    {"/v1/completions/render", Resource::kTask, Task::kRenderCompletion},
    {"/tokenize", Resource::kTask, Task::kTokenize},
    {"/detokenize", Resource::kTask, Task::kDetokenize},
}};

const Route* find_route(std::string_view path) {
  const auto* route = std::ranges::find_if(kRoutes, [&](const Route& candidate) {
    return candidate.resource == Resource::kModel ? path.starts_with(candidate.path) : path == candidate.path;
  });
  return route == kRoutes.end() ? nullptr : route;
}

bool runs_model(Task task) {
  return task == Task::kChat || task == Task::kCompletion || task == Task::kEmbedding || is_speech(task);
}

void check_model_kind(const Job& job) {
  const Task task = job.request.task;
  const std::optional<MediaUse>& media = job.engine->args().model->config().media;
  if (task == Task::kDetokenize || is_speech(task) == (media && media->memory_slots != 0)) return;
  const char* problem =
      !is_speech(task)
          ? "is a speech model, which takes only /v1/audio/transcriptions and /v1/audio/translations"
      : media && media->kind == MediaKind::kAudio
          ? "is not a speech model. Give it audio as input_audio, in /v1/chat/completions."
          : "is not a speech model, such as Whisper";
  throw ApiError(400, "unsupported_value", fmt::format("{} {}", job.model, problem), "model");
}

HttpResponse page_response() {
  return {.body = std::string(chat_page()),
          .content_type = "text/html; charset=utf-8",
          .headers = {{"Content-Security-Policy", std::string(chat_page_policy())}}};
}

}  // namespace

// A request is read on the I/O thread, and parsed and planned by a worker. While it waits for its model to
// load, it holds no thread.
class Server::Impl final : public HttpHandler {
 public:
  explicit Impl(const ServerOptions& options)
      : main_model_(options.loading.model),
        access_(options.access, options.http.host),
        inputs_(options.loading),
        requests_(options.max_queue),
        models_(options.loading,
                options.memory_budget != 0 ? options.memory_budget : available_memory() / 5 * 4,
                kPatienceInTimeouts * options.http.client_timeout),
        http(options.http, *this) {
    if (!http.is_loopback() && !options.access.api_key) {
      log_warning("{} is open to other machines, and needs no key. Give one with --api-key or TRIGA_API_KEY.",
                  http.url());
    }
    if (options.loading.model.empty()) log_budget();
  }

  // Workers use engines, engines give work to the writer, and all of them call exchanges, which `http`
  // outlives.
  ~Impl() override {
    policy_.reset();
    workers_.stop();
    writer_.stop();
    models_.close();
  }

  void load_main_model(const std::filesystem::path& path) {
    log_budget();
    models_.load_main(catalog_.set_main(main_model_, path));
  }

  void set_policy(std::shared_ptr<PolicyModel> model) {
    // One in each lane, and one whose views are being resized.
    const size_t at_once = model->lanes().size() + 1;
    policy_.emplace(main_model_, make_policy(std::move(model)), at_once, requests_, metrics_);
  }

  void screen(const HttpRequest& request, HttpHeaders& headers) override {
    access_.check_caller(request, headers);
    const Route* route = find_route(request.path);
    if (request.method == "OPTIONS" && route != nullptr) return;  // a browser sends no key with a preflight
    if (route == nullptr || route->needs_key() || asks_for_websocket(request)) access_.check_key(request);
    if (route == nullptr)
      throw ApiError(404, "unknown_url", "this server has no route " + quote(request.path));
    if (policy_ && !asks_for_websocket(request) && route->is_for_language_models()) {
      throw ApiError(
          400, "unsupported_value",
          fmt::format("this server has the robot policy {}, and no language model. Connect to / with "
                      "openpi's WebSocket client.",
                      policy_->name()));
    }
    if (request.method != route->method()) {
      headers["Allow"] = route->method();
      throw ApiError(405, "method_not_allowed",
                     fmt::format("{} takes {}, not {}", route->path, route->method(), quote(request.method)));
    }
    if (request.method == "GET" &&
        (request.header("transfer-encoding") || request.header("content-length").value_or("0") != "0")) {
      throw ApiError(400, "invalid_http", "a GET takes no body");
    }
    if (to_lower(request.header("content-encoding").value_or("identity")) != "identity") {
      throw ApiError(400, "invalid_http", "a body with a Content-Encoding is not supported");
    }
  }

  void handle(HttpRequest request, std::shared_ptr<HttpExchange> exchange) override {
    if (request.method == "OPTIONS") return exchange->respond(preflight_response(request));
    const Route& route = *find_route(request.path);
    switch (route.resource) {
      case Resource::kPage: return exchange->respond(page_response());
      case Resource::kHealth: return exchange->respond({.body = R"({"status":"ok"})"});
      case Resource::kMetrics: return exchange->respond(metrics_response());
      default: break;
    }
    const auto job = std::make_shared<Job>(exchange, requests_, sequences_, media_rows_);
    if (route.resource == Resource::kTask && !job->place.take(1)) {
      throw ApiError(429, "queue_full",
                     fmt::format("the server has its limit of {} requests in progress", requests_.limit()));
    }
    workers_.post([this, job, &route, request = std::move(request)] {
      job->attempt([&] { begin(job, route, request); });
    });
  }

  WebSocketHandler& websocket_handler(const HttpRequest& request) override {
    if (!policy_) {
      throw ApiError(400, "unsupported_value",
                     "a WebSocket is for a robot policy, and this server has none. Start it with the policy "
                     "as its MODEL.");
    }
    if (request.path != "/")
      throw ApiError(404, "unknown_url", "the policy's WebSocket is at /, and not at " + quote(request.path));
    return *policy_;
  }

  void record(std::string_view path, int status) override {
    const Route* route = find_route(path);
    metrics_.count_response(route != nullptr ? route->path : "other", status);
  }

 private:
  void log_budget() const { log_info("the memory budget for models is {}", format_bytes(models_.budget())); }

  HttpResponse metrics_response() const {
    return {.body = metrics_.text({models_.loaded(), requests_.used(), models_.budget()}),
            .content_type = "text/plain; version=0.0.4; charset=utf-8"};
  }

  void begin(const std::shared_ptr<Job>& job, const Route& route, const HttpRequest& request) {
    if (route.resource == Resource::kModelList)
      return job->respond({.body = model_list_reply(catalog_.list(), inputs_)});
    if (route.resource == Resource::kModel) {
      return job->respond(
          {.body = model_reply(catalog_.find(request.path.substr(route.path.size())), inputs_)});
    }
    job->request = read_request(route.task, request.body, request.header("content-type").value_or(""));
    const ModelSource source = catalog_.find(job->request.model);
    job->model = source.name;
    if (!job->sequences.take(job->request.prompts.size() * job->request.reply.choices)) {
      throw ApiError(429, "queue_full",
                     fmt::format("the server would have more than its limit of {} sequences in progress",
                                 sequences_.limit()));
    }
    const auto has_left = [job] { return job->exchange->abandoned(); };
    const auto ready = [this, job](const EngineLease& engine) {
      workers_.post([this, job, engine] { job->attempt([&] { perform(job, engine); }); });
    };
    const auto failed = [job](const std::exception_ptr& failure) { job->fail(failure); };
    if (const EngineLease engine =
            models_.acquire(source, job->request.power_mode, {has_left, ready, failed}))
      perform(job, engine);
  }

  void perform(const std::shared_ptr<Job>& job, const EngineLease& engine) {
    job->engine = engine;
    check_model_kind(*job);
    engine->args().model->request_power_mode(job->request.power_mode);
    if (runs_model(job->request.task)) return start_generation(job, writer_, metrics_);
    job->respond({.body = token_reply(job->request, *job->engine)});
  }

  const std::string main_model_;
  const AccessPolicy access_;
  ModelCatalog catalog_;
  ModelInputs inputs_;
  Metrics metrics_;
  Quota requests_;
  Quota sequences_{kMaxHeldSequences};
  Quota media_rows_{kMaxHeldMediaRows};
  ModelPool models_;
  WorkerPool workers_{kPlanningThreads};
  WorkerPool writer_{1};
  std::optional<PolicyService> policy_;

 public:
  HttpServer http;  // last, as work that it has not run holds jobs, and those hold shares of the above
};

Server::Server(const ServerOptions& options) : impl_(std::make_unique<Impl>(options)) {}
Server::~Server() = default;

void Server::load_main_model(const std::filesystem::path& path) { impl_->load_main_model(path); }

void Server::set_policy(std::shared_ptr<PolicyModel> policy) { impl_->set_policy(std::move(policy)); }

std::string Server::listen() {
  impl_->http.listen();
  return impl_->http.url();
}

void Server::run() { impl_->http.run(); }

}  // namespace triga::server
