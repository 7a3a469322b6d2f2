// The options that only `serve` has. As with model_options.h, only arguments.cpp includes this.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "base/spelling.h"
#include "cli/model_options.h"

namespace triga::cli {

// Such as "8GB" or "1.5GiB". A bare number is refused, as it could be meant in any unit.
inline size_t parse_size(const std::string& text, const std::string& option) {
  constexpr std::array<std::pair<std::string_view, double>, 9> kUnits = {{{"b", 1},
                                                                          {"kb", 1e3},
                                                                          {"mb", 1e6},
                                                                          {"gb", 1e9},
                                                                          {"tb", 1e12},
                                                                          {"kib", 0x1p10},
                                                                          {"mib", 0x1p20},
                                                                          {"gib", 0x1p30},
                                                                          {"tib", 0x1p40}}};
  double number = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  for (const auto& [unit, scale] : kUnits) {
    const double bytes = number * scale;
    if (to_lower(trim(end)) == unit && bytes >= 1 && bytes <= 0x1p60) return static_cast<size_t>(bytes);
  }
  throw UsageError(fmt::format("{} is {}, and must be a size such as 8GB or 512MiB", option, quote(text)));
}

inline CLI::Option* declare_seconds(CLI::App& command, const std::string& name, double& target, double least,
                                    const std::string& help) {
  const auto store = [&target, name, least](const std::string& text) {
    constexpr double kDay = 86400;
    target = parse_number<double>(text, name);
    if (!(target >= least && target <= kDay)) {
      throw UsageError(fmt::format("{} is {}, and must be from {} to {}", name, target, least, kDay));
    }
  };
  return command.add_option_function<std::string>(name, store, help)
      ->type_name("SECONDS")
      ->default_str(fmt::format("{}", target));
}

inline void declare_serving(CLI::App& command, server::ServerOptions& options) {
  server::HttpOptions& http = options.http;
  server::AccessOptions& access = options.access;
  const auto store_port = [&http](const std::string& text) {
    const size_t port = parse_number<size_t>(text, "--port");
    if (port > UINT16_MAX)
      throw UsageError(fmt::format("--port is {}, and may be at most {}", port, UINT16_MAX));
    http.port = port;
  };
  const auto store_budget = [&options](const std::string& text) {
    options.memory_budget = parse_size(text, "--memory-budget");
  };
  for (CLI::Option* option : {
           command.add_option("--host", http.host, "The address to listen on")->capture_default_str(),
           command.add_option_function<std::string>("--port", store_port, "0 picks a free one")
               ->type_name("N")
               ->default_str(std::to_string(http.port)),
           declare_api_key(command, access.api_key, "The key that clients must send"),
           declare_repeatable(command, "--allow-host", access.allowed_hosts,
                              "A name that clients reach it by")
               ->type_name("NAME"),
           declare_repeatable(command, "--allow-origin", access.allowed_origins,
                              "A web site that may call it")
               ->type_name("URL"),
           command
               .add_option_function<std::string>(
                   "--memory-budget", store_budget,
                   "For all models, such as 8GB; by default 80% of what is available")
               ->type_name("SIZE"),
           declare_count(command, "--max-queue", options.max_queue, 1,
                         "Requests in progress, running or waiting"),
           declare_count(command, "--max-connections", http.max_connections, 1, "Connections at once"),
           declare_seconds(command, "--client-timeout", http.client_timeout, 0.1,
                           "For a client to send a request, or to read on"),
           declare_seconds(command, "--grace", http.grace, 0, "For requests to finish after SIGTERM"),
       }) {
    option->group("Serving");
  }
}

}  // namespace triga::cli
