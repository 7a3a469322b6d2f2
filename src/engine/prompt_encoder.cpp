#include "engine/prompt_encoder.h"

#include <map>
#include <utility>

#include "base/error.h"
#include "engine/model.h"
#include "engine/qairt/bundle_model.h"
#include "engine/qairt/vision_encoder.h"
#include "formats/audio_config.h"
#include "formats/gguf_parts.h"
#include "hub/store.h"
#include "triga/engine_args.h"

namespace triga {
namespace {

std::optional<ChatTemplate> folder_template(const std::filesystem::path& folder,
                                            const std::optional<std::string>& replacement) {
  std::optional<ChatTemplate> found =
      ChatTemplate::from_folder(folder, replacement ? replacement : built_in_audio_template(folder));
  return found ? found : ChatTemplate::from_folder(folder, qairt::built_in_chat_template(folder));
}

Processor read_processor(const std::filesystem::path& model, const LLMOptions& options,
                         const MediaFile& file) {
  if (runtime_of(model) == Runtime::kQairt) {
    const qairt::Bundle bundle = qairt::read_bundle(model, options);
    check_takes_media(bundle.config, bundle.why_no_vision, file);
    return qairt::make_processor(*bundle.vision);
  }
  const Checkpoint checkpoint =
      open_checkpoint(model, {.weight_file = options.weight_file, .mmproj = options.mmproj});
  check_takes_media(checkpoint.config, checkpoint.why_no_tower, file);
  if (checkpoint.config.media->memory_slots != 0)
    fail(ErrorKind::kUnsupported, "a speech model takes no chat");
  return build_encoder(checkpoint, std::nullopt).processor;
}

}  // namespace

std::shared_ptr<const Tokenizer> read_tokenizer(const std::filesystem::path& model) {
  return std::make_shared<Tokenizer>(is_directory(model) ? Tokenizer::from_folder(model)
                                                         : Tokenizer::from_gguf(open_first_gguf_part(model)));
}

std::shared_ptr<const Tokenizer> load_tokenizer(const LLMOptions& options) {
  return read_tokenizer(hub::resolve_model(options.model, {.needs_weights = false}));
}

ProcessorSource processors_from_files(std::filesystem::path model, const LLMOptions& options) {
  return [model = std::move(model), options,
          known = std::map<MediaKind, Processor>()](const MediaFile& file) mutable -> const Processor& {
    if (!known.contains(file.kind)) known.emplace(file.kind, read_processor(model, options, file));
    return known.at(file.kind);
  };
}

PromptEncoder::PromptEncoder(std::filesystem::path model, std::shared_ptr<const Tokenizer> tokenizer,
                             const std::string& chat_template, ProcessorSource processors)
    : model_(std::move(model)), tokenizer_(std::move(tokenizer)), processors_(std::move(processors)) {
  const auto replacement = chat_template.empty() ? std::nullopt : std::optional(chat_template);
  try {
    chat_template_ = is_directory(model_)
                         ? folder_template(model_, replacement)
                         : ChatTemplate::from_gguf(open_first_gguf_part(model_), replacement);
  } catch (const Error&) {
    if (replacement) throw;
    template_failure_ = std::current_exception();
  }
}

EncodedPrompt PromptEncoder::encode(const PromptForm& prompt, size_t context) const {
  if (const auto* ids = std::get_if<std::vector<TokenId>>(&prompt)) return {*ids};
  if (const auto* plain = std::get_if<PlainText>(&prompt))
    return {tokenize(plain->text, {plain->add_bos}, context)};
  if (const auto* speech = std::get_if<Speech>(&prompt))
    fail(ErrorKind::kUnsupported, "{} cannot be transcribed: that takes a speech model, such as Whisper",
         speech->audio.name);
  return encode_chat(std::get<ChatRequest>(prompt), context,
                     [this](const Json& request) { return chat_template().render(request); });
}

EncodedPrompt PromptEncoder::encode_chat(const ChatRequest& request, size_t context,
                                         const std::function<RenderedChat(const Json&)>& render) const {
  ChatMedia media(request, processors_);
  RenderedChat chat = render(media.request());
  media.expand(chat, context);
  TokenPrompt tokens(encode_chat(chat, context));
  tokens.pieces = std::move(media).place(tokens.ids, *tokenizer_);
  return {std::move(tokens), std::move(chat.text)};
}

std::vector<TokenId> PromptEncoder::encode_chat(const RenderedChat& chat, size_t context) const {
  // The template writes its own BOS, if the model has one.
  return tokenize(chat.text, {.add_special_tokens = false, .literal = chat.literal}, context);
}

const ChatTemplate& PromptEncoder::chat_template() const {
  if (template_failure_) std::rethrow_exception(template_failure_);
  if (!chat_template_) {
    fail(ErrorKind::kUnsupported,
         "{} has no chat template. Give the prompt as plain text (--raw), or give a template "
         "(--chat-template).",
         model_.string());
  }
  return *chat_template_;
}

std::vector<TokenId> PromptEncoder::tokenize(const std::string& text, const EncodeOptions& options,
                                             size_t context) const {
  const size_t least = tokenizer_->least_tokens(text.size());
  if (least > context) {
    fail(ErrorKind::kContextOverflow,
         "the prompt has {} bytes, which is at least {} tokens, and the context holds {}", text.size(), least,
         context);
  }
  return tokenizer_->encode(text, options);
}

}  // namespace triga
