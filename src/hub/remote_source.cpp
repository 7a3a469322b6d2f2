#include "hub/remote_source.h"

#include <algorithm>
#include <thread>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/log.h"
#include "hub/hash.h"
#include "hub/http.h"
#include "hub/local_source.h"
#include "hub/model_name.h"
#include "hub/partial_file.h"

namespace triga::hub {
namespace {

constexpr int kMaxAttempts = 5;  // in a row that bring nothing new
constexpr std::chrono::milliseconds kFirstRetryDelay{200};
constexpr std::chrono::milliseconds kWaitingPeriod{100};
constexpr int kMaxListingPages = 1000;

void wait_for(std::chrono::milliseconds delay, const std::function<void()>& on_waiting) {
  const auto end = std::chrono::steady_clock::now() + delay;
  while (std::chrono::steady_clock::now() < end) {
    if (on_waiting) on_waiting();
    std::this_thread::sleep_for(kWaitingPeriod);
  }
}

// Repeats `attempt` through transient errors, waiting twice as long each time. `progress` says how far the
// work has come: a link that keeps breaking is worth following for as long as that rises.
template <class Attempt, class Progress>
auto with_retries(std::string_view what, Attempt attempt, Progress progress,
                  const std::function<void()>& on_waiting) {
  auto furthest = progress();
  for (int failures = 1;; ++failures) {
    try {
      return attempt();
    } catch (const TransientError& error) {
      if (progress() > furthest) {
        furthest = progress();
        failures = 1;
      }
      if (failures == kMaxAttempts) fail(ErrorKind::kNetwork, "cannot get {}: {}", what, error.what());
      const auto delay =
          std::max<std::chrono::milliseconds>(kFirstRetryDelay * (1 << (failures - 1)), error.retry_after());
      log_info("{}; trying again in {:.1f} s", error.what(), std::chrono::duration<double>(delay).count());
      wait_for(delay, on_waiting);
    }
  }
}

std::string percent_encode(std::string_view path) {
  std::string encoded;
  for (const char c : path) {
    const bool is_plain = is_tag_character(c) || c == '/';
    encoded += is_plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return encoded;
}

// From a Link header, such as `<https://a>; rel="prev", <https://b>; rel="next"`. Empty on the last page.
std::string next_page(const std::string& links) {
  const size_t relation = links.find("rel=\"next\"");
  if (relation == std::string::npos) return {};
  const size_t open = links.rfind('<', relation);
  if (open == std::string::npos) return {};
  return links.substr(open + 1, links.find('>', open) - open - 1);
}

class RemoteSource final : public Source {
 public:
  RemoteSource(const std::string& repository, const std::function<void()>& on_waiting)
      : http_(read_network_settings(), on_waiting), on_waiting_(on_waiting) {
    listing_.name = repository;
    const std::string api = fmt::format("{}/api/models/{}", http_.settings().endpoint, repository);
    listing_.commit = string_member(get_json(api + "/revision/main").first, "sha");
    if (!is_git_id(listing_.commit)) fail_on_answer(fmt::format("its commit is {}", quote(listing_.commit)));

    std::string url = fmt::format("{}/tree/{}?recursive=true&expand=false", api, listing_.commit);
    for (int page = 0; !url.empty(); ++page) {
      if (page == kMaxListingPages) {
        fail(ErrorKind::kLimitExceeded, "the list of files in {} runs past the limit of {} pages", repository,
             kMaxListingPages);
      }
      const auto [entries, response] = get_json(url);
      if (!entries.is_array()) fail_on_answer("its list of files is no array");
      for (const Json& entry : entries) {
        if (string_member(entry, "type") == "file") add_file(entry);
      }
      url = next_page(response.header("link"));
    }
  }

  const Listing& listing() const override { return listing_; }

  std::string read(const SourceFile& file, size_t max_bytes) override {
    if (file_matches(file.cached, file.size, file.hash)) return read_file(file.cached, max_bytes);
    return get_text(url_of(file), describe(file), max_bytes).first;
  }

  void fetch(const SourceFile& file, PartialFile& partial) override {
    with_retries(
        describe(file), [&] { fetch_rest(file, partial); }, [&] { return partial.size(); }, on_waiting_);
  }

 private:
  std::string host() const { return host_of(http_.settings().endpoint); }
  std::string describe(const SourceFile& file) const {
    return fmt::format("{} of {}", file.path, listing_.name);
  }

  std::string url_of(const SourceFile& file) const {
    return fmt::format("{}/{}/resolve/{}/{}", http_.settings().endpoint, listing_.name, listing_.commit,
                       percent_encode(file.path));
  }

  void add_file(const Json& entry) {
    if (listing_.files.size() == kMaxSourceFiles) {
      fail(ErrorKind::kLimitExceeded, "{} has more than the limit of {} files", listing_.name,
           kMaxSourceFiles);
    }
    const Json* lfs = find_member(entry, "lfs");
    const Json* size = find_member(entry, "size");
    SourceFile file{.path = std::string(string_member(entry, "path")),
                    .hash = std::string(string_member(lfs != nullptr ? *lfs : entry, "oid"))};
    if (!stays_inside(file.path)) {
      fail(ErrorKind::kInvalidFile, "{} lists the file {}, which would lie outside the model's folder",
           listing_.name, quote(file.path));
    }
    if (file.hash.starts_with('*')) fail_as_gated();  // the hub masks the hashes of what we may not have
    if (!(lfs != nullptr ? is_sha256(file.hash) : is_git_id(file.hash))) {
      fail_on_answer(fmt::format("the hash of {} is {}", quote(file.path), quote(file.hash)));
    }
    if (size == nullptr || !size->is_number_unsigned()) {
      fail_on_answer(fmt::format("{} has no valid size", quote(file.path)));
    }
    file.size = size->get<uint64_t>();
    file.cached = path_in_cache(listing_.name, listing_.commit, file);
    listing_.files.push_back(std::move(file));
  }

  void fetch_rest(const SourceFile& file, PartialFile& partial) {
    if (partial.missing() == 0) return;
    const auto write = [&](uint64_t position, std::string_view bytes) {
      if (position == 0 && partial.size() > 0) partial.restart();
      if (position != partial.size()) {
        partial.restart();
        throw TransientError(fmt::format("{} sent the wrong part of the file", host()));
      }
      if (bytes.size() > partial.missing()) {
        partial.restart();
        fail(ErrorKind::kNetwork, "{} is longer than the {} bytes that {} announced", describe(file),
             file.size, host());
      }
      partial.append(bytes);
    };
    const HttpResponse response = http_.get(url_of(file), partial.size(), write);
    if (response.status == 416) {
      partial.restart();
      throw TransientError(fmt::format("{} would not resume the file", host()));
    }
    check(response, describe(file));
    if (partial.missing() > 0) {
      throw TransientError(fmt::format("{} sent {} of {} bytes", host(), partial.size(), file.size));
    }
  }

  std::pair<std::string, HttpResponse> get_text(const std::string& url, std::string_view what,
                                                size_t max_bytes) {
    std::string text;
    const auto collect = [&](uint64_t, std::string_view bytes) {
      if (bytes.size() > max_bytes - text.size()) {
        fail(ErrorKind::kLimitExceeded, "{} sent more than the limit of {} bytes for {}", host(), max_bytes,
             what);
      }
      text += bytes;
    };
    const auto attempt = [&] {
      text.clear();
      return http_.get(url, 0, collect);
    };
    HttpResponse response = with_retries(what, attempt, [] { return 0; }, on_waiting_);
    check(response, what);
    return {std::move(text), std::move(response)};
  }

  std::pair<Json, HttpResponse> get_json(const std::string& url) {
    auto [text, response] = get_text(url, listing_.name, kMaxJsonBytes);
    try {
      return {parse_json(text, "it"), std::move(response)};
    } catch (const Error& error) {
      fail_on_answer(fmt::format("it starts {}, and {}", quote(text.substr(0, 40)), error.what()));
    }
  }

  void check(const HttpResponse& response, std::string_view what) const {
    if (response.ok()) return;
    if (response.header("x-error-code") == "GatedRepo") fail_as_gated();
    const std::string message = response.header("x-error-message");
    const std::string reason =
        fmt::format("HTTP {}{}", response.status, message.empty() ? "" : ", " + quote(message));
    // To a stranger, a private repository and an absent one look the same.
    if (response.status == 401 || response.status == 403 || response.status == 404) {
      fail(ErrorKind::kNotFound, "{} was not found on {} ({}). Check the name. If it is private, {}.", what,
           host(), reason, token_advice());
    }
    fail(ErrorKind::kNetwork, "cannot get {} from {}: {}", what, host(), reason);
  }

  const char* token_advice() const {
    return http_.settings().token.empty() ? "set HF_TOKEN" : "check that your token (HF_TOKEN) may read it";
  }

  [[noreturn]] void fail_as_gated() const {
    fail(ErrorKind::kNotFound, "{0} is gated. Accept its terms at {1}/{0}, and {2}.", listing_.name, host(),
         token_advice());
  }

  // What a captive portal or a wrong HF_ENDPOINT brings.
  [[noreturn]] void fail_on_answer(std::string_view cause) const {
    fail(ErrorKind::kNetwork, "the answer from {} about {} is not a model hub's: {}", host(), listing_.name,
         cause);
  }

  HttpClient http_;
  std::function<void()> on_waiting_;
  Listing listing_;
};

}  // namespace

std::unique_ptr<Source> open_remote_source(const std::string& repository,
                                           const std::function<void()>& on_waiting) {
  return std::make_unique<RemoteSource>(repository, on_waiting);
}

}  // namespace triga::hub
