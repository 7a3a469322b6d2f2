#include "engine/chat_media.h"

#include <algorithm>
#include <optional>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/base64.h"
#include "base/error.h"
#include "hub/hash.h"

namespace triga {
namespace {

MediaFile from_base64(MediaKind kind, std::string name, std::string_view text) {
  auto bytes = decode_base64(text);
  if (!bytes) fail(ErrorKind::kInvalidArgument, "{} is not valid base64", name);
  return {kind, std::move(name), make_storage(std::move(*bytes))};
}

MediaFile from_data_url(MediaKind kind, std::string name, std::string_view url) {
  const size_t comma = url.find(',');
  if (!url.starts_with("data:") || comma == std::string_view::npos ||
      !url.substr(0, comma).ends_with(";base64")) {
    fail(ErrorKind::kInvalidArgument,
         "{} is {}. Triga fetches no URL and reads no path from a request: send the file itself, as "
         "\"data:{};base64,...\"",
         name, quote(url), kind == MediaKind::kImage ? "image/png" : "audio/wav");
  }
  return from_base64(kind, std::move(name), url.substr(comma + 1));
}

bool is_media_part(const Json& part) {
  const std::string_view type = string_member(part, "type");
  return type == "image_url" || type == "input_audio" || type == "image" || type == "audio";
}

MediaFile read_media_part(const Json& part, const std::string& path) {
  const std::string_view type = string_member(part, "type");
  const MediaKind kind = type.starts_with("image") ? MediaKind::kImage : MediaKind::kAudio;
  if (const Json* bytes = find_member(part, "bytes"); bytes != nullptr && bytes->is_binary()) {
    const auto view = std::as_bytes(std::span(bytes->get_binary()));
    return {kind, std::string(string_member(part, "name")), make_storage({view.begin(), view.end()})};
  }
  if (type == "image" || type == "audio") {
    fail(ErrorKind::kInvalidArgument, "{} has the type {}: send {}", path, quote(type),
         type == "image" ? "an image_url with a data URL" : "input_audio");
  }
  const std::string_view field = kind == MediaKind::kImage ? "url" : "data";
  const Json* given = find_member(part, type);
  if (given != nullptr && given->is_object()) given = find_member(*given, field);
  std::string name = fmt::format("{}.{}", path, type);
  if (given == nullptr || !given->is_string())
    fail(ErrorKind::kInvalidArgument, "{} must be an object whose {} is a string", name, field);
  const std::string_view text = given->get_ref<const std::string&>();
  const bool is_url = kind == MediaKind::kImage || text.find(':') != std::string_view::npos;
  return is_url ? from_data_url(kind, std::move(name), text) : from_base64(kind, std::move(name), text);
}

// Null unless the message has parts.
const Json* parts_of(const Json& message) {
  const Json* content = find_member(message, "content");
  return content != nullptr && content->is_array() ? content : nullptr;
}

// Where other APIs put files. A template would pass over them.
void refuse_stray_media(const Json& message, size_t index) {
  const auto check = [&](const Json& holder, std::string_view key) {
    if (const Json* value = find_member(holder, key); value == nullptr || value->empty()) return;
    fail(ErrorKind::kInvalidArgument,
         "messages[{}] has {} where it would be ignored. Give each file a part of its own in content, of the "
         "type image_url or input_audio.",
         index, key);
  };
  check(message, "images");
  const Json* parts = parts_of(message);
  for (size_t i = 0; parts != nullptr && i < parts->size(); ++i) {
    if (is_media_part((*parts)[i])) continue;
    for (const std::string_view key : {"image_url", "input_audio"}) check((*parts)[i], key);
  }
}

std::string content_hash(const MediaFile& file) {
  const std::span<const std::byte> bytes = file.storage->bytes();
  hub::Hasher hasher = hub::Hasher::sha256();
  hasher.update({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  return hasher.finish();
}

// Where the template itself wrote `marker`.
std::vector<size_t> find_markers(const RenderedChat& chat, std::string_view marker) {
  std::vector<size_t> places;
  auto literal = chat.literal.begin();
  for (size_t at = 0; (at = chat.text.find(marker, at)) != std::string::npos; at += marker.size()) {
    while (literal != chat.literal.end() && literal->end <= at) ++literal;
    if (literal == chat.literal.end() || literal->begin >= at + marker.size()) places.push_back(at);
  }
  return places;
}

}  // namespace

ChatMedia::ChatMedia(ChatRequest request, const ProcessorSource& processors) : request_(std::move(request)) {
  const Json* messages = find_member(*request_, "messages");
  if (messages == nullptr || !messages->is_array()) return;  // the template's reader says what is wrong
  std::optional<Json> without_files;
  for (size_t i = 0; i < messages->size(); ++i) {
    refuse_stray_media((*messages)[i], i);
    const Json* parts = parts_of((*messages)[i]);
    for (size_t j = 0; parts != nullptr && j < parts->size(); ++j) {
      if (!is_media_part((*parts)[j])) continue;
      if (files_.size() == kMaxMediaFiles)
        fail(ErrorKind::kLimitExceeded, "a request may have at most {} images or recordings", kMaxMediaFiles);
      const MediaFile& file =
          files_.emplace_back(read_media_part((*parts)[j], fmt::format("messages[{}].content[{}]", i, j)));
      processor_ = &processors(file);
      if (!without_files) without_files = *request_;
      const char* type = file.kind == MediaKind::kImage ? "image" : "audio";
      (*without_files)["messages"][i]["content"][j] = {{"type", type}, {type, ""}};
    }
  }
  if (without_files) request_ = std::make_shared<const Json>(std::move(*without_files));
}

void ChatMedia::expand(RenderedChat& chat, size_t context) {
  if (files_.empty()) return;
  const std::string& marker = processor_->marker;
  const std::vector<size_t> places = find_markers(chat, marker);
  if (places.size() != files_.size()) {
    fail(ErrorKind::kInvalidArgument,
         "the chat has {} images or recordings, and its template wrote {} for {}. It may take them only in "
         "the user's messages.",
         files_.size(), marker, places.size());
  }

  RenderedChat expanded;
  auto literal = chat.literal.begin();
  size_t copied = 0;
  const auto copy_up_to = [&](size_t end) {
    for (const size_t start = expanded.text.size(); literal != chat.literal.end() && literal->end <= end;
         ++literal)
      expanded.literal.push_back({literal->begin - copied + start, literal->end - copied + start});
    expanded.text.append(chat.text, copied, end - copied);
  };
  size_t tokens = 0;
  const auto pixels = std::make_shared<size_t>();
  for (size_t i = 0; i < files_.size(); ++i) {
    files_[i].request_pixels = pixels;
    PreparedMedia prepared = processor_->prepare(files_[i], i);
    const std::string hash = content_hash(files_[i]);
    for (size_t j = 0; j < prepared.pieces.size(); ++j) {
      tokens += prepared.pieces[j].tokens;
      if (context == SIZE_MAX) prepared.pieces[j].fill = nullptr;
      pieces_.push_back({.key = fmt::format("{}/{}", hash, j), .piece = std::move(prepared.pieces[j])});
    }
    if (tokens > context) {
      fail(ErrorKind::kContextOverflow, "with {}, the media alone take {} tokens, and the context holds {}",
           files_[i].name, tokens, context);
    }
    copy_up_to(places[i]);
    expanded.text += prepared.text;
    copied = places[i] + marker.size();
  }
  copy_up_to(chat.text.size());
  chat = std::move(expanded);
}

std::vector<PromptPiece> ChatMedia::place(std::span<const TokenId> ids, const Tokenizer& tokenizer) && {
  if (files_.empty()) return {};
  const std::string& text = processor_->placeholder;
  const std::optional<TokenId> placeholder = tokenizer.find_added_token(text);
  if (!placeholder)
    fail(ErrorKind::kInvalidFile, "the tokenizer lacks the token {}, which stands for media", quote(text));

  auto next = ids.begin();
  const auto is_run = [&](size_t tokens) {
    return std::cmp_less_equal(tokens, ids.end() - next) &&
           std::cmp_equal(std::count(next, next + tokens, *placeholder), tokens);
  };
  for (PromptPiece& piece : pieces_) {
    next = std::find(next, ids.end(), *placeholder);
    if (!is_run(piece.piece.tokens)) break;
    piece.first = next - ids.begin();
    next += piece.piece.tokens;
    if (&piece == &pieces_.back() && std::find(next, ids.end(), *placeholder) == ids.end())
      return std::move(pieces_);
  }
  fail(ErrorKind::kInvalidArgument,
       "a chat with media cannot have {} in its text, as that token stands for them", quote(text));
}

}  // namespace triga
