#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace triga::hub {

constexpr size_t kMaxNamePartBytes = 96;  // of an owner or a repository: the hub's own limit
constexpr size_t kMaxNameBytes = 240;     // with the tag, so that a key fits in a file name

// "[owner/]name[:TAG]". As on the hub, case makes no difference to what a name means.
struct ModelName {
  std::string repository;  // "owner/name", or for a local model perhaps just "name"
  std::string tag;         // may be empty

  bool has_owner() const { return repository.find('/') != std::string::npos; }
  std::string text() const { return tag.empty() ? repository : repository + ':' + tag; }

  // "owner--name@tag": a file name that no other model has.
  std::string key() const;

  bool operator==(const ModelName&) const = default;
};

// Also takes the address of the model's page, such as "https://huggingface.co/owner/name".
std::optional<ModelName> try_parse_model_name(std::string_view text);
ModelName parse_model_name(std::string_view text);

// The name, in lower case, whose key this is.
std::optional<ModelName> name_from_key(std::string_view key);

bool is_tag_character(char c);

}  // namespace triga::hub
