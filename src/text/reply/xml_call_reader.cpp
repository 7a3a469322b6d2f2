// Qwen's XML style, whose bare values become JSON of the types that the tool's schema gives.
#include <optional>
#include <span>
#include <string>

#include "base/spelling.h"
#include "text/reply/call_reader.h"
#include "text/reply/json_copier.h"
#include "text/reply/tag_finder.h"

namespace triga::reply {
namespace {

constexpr std::string_view kFunction[] = {" <function="};
constexpr std::string_view kTagsAfterName[] = {" <parameter=", " </function>", " </tool_call>"};
// Values are not escaped, so a closing tag counts only before another tag. Models also leave tags out.
constexpr std::string_view kTagsAfterValue[] = {"~</parameter> <parameter=", "~</parameter> </function>",
                                                "~</parameter> </tool_call>",
                                                "\n<parameter=", "\n</function> </tool_call>"};
constexpr std::string_view kTagsAfterConstrainedValue[] = {"\n</parameter> <parameter=",
                                                           "\n</parameter> </function>"};

constexpr size_t kLongestName = 1024;
constexpr size_t kLongestLiteral = 16;  // "false", with some white space

Types type_of(std::string_view json) {
  switch (json.front()) {
    case '{': return kObject;
    case '[': return kArray;
    case '"': return kString;
    case 'n': return kNull;
    case 't':
    case 'f': return kBoolean;
    default: return json.find_first_of(".eE") == std::string_view::npos ? kInteger : kFraction;
  }
}

// The value as JSON, unless it is best read as a bare string.
std::optional<std::string> as_typed_json(std::string_view bare, Types types) {
  JsonCopier copier;
  std::string json;
  auto step = JsonCopier::Step::kMore;
  for (const char c : trim(bare)) {
    if (step != JsonCopier::Step::kMore) return std::nullopt;
    step = copier.feed(c, json);
  }
  const bool may_be_string = (types & kString) != 0;
  if (step == JsonCopier::Step::kMore) {
    const bool is_word = json.empty();
    if ((may_be_string && !is_word) || !copier.close(json)) return std::nullopt;
  } else if (step != JsonCopier::Step::kDone) {
    return std::nullopt;
  }
  if (may_be_string && (type_of(json) & types & ~kString) == 0) return std::nullopt;
  return json;
}

class XmlCallReader final : public CallReader {
 public:
  XmlCallReader(const Format& format, Output& output) : format_(format), output_(output) {}

  Step feed(char c) override {
    switch (state_) {
      case State::kBeforeFunction:
        if (tags_.feed(c, kFunction)) state_ = State::kName;
        return tags_.released().empty() ? Step::kMore : Step::kStopBefore;
      case State::kName: return feed_name(c);
      case State::kAfterName: return feed_after_name(c);
      case State::kKey: return feed_key(c);
      case State::kBeforeValue: state_ = State::kValue; return c == '\n' ? Step::kMore : feed_value(c);
      case State::kValue: return feed_value(c);
    }
    return Step::kStopBefore;
  }

  bool finish(Ending ending) override {
    if (parameters_ == nullptr) return false;
    tags_.release();
    const std::string_view held = trim(tags_.released());
    if (state_ == State::kValue && (held.starts_with("</parameter>") || held.starts_with("</function>"))) {
      end_value();
    } else if (state_ == State::kValue) {
      add_to_value(tags_.released());
      if (!is_streaming_) start_string();
      return false;
    } else if (state_ != State::kAfterName) {
      if (state_ == State::kKey) write_key();
      return false;
    }
    if (ending == Ending::kCutOff || is_broken_) return false;
    output_.arguments() += '}';
    return true;
  }

 private:
  enum class State { kBeforeFunction, kName, kAfterName, kKey, kBeforeValue, kValue };

  Step feed_name(char c) {
    if (c != '>') {
      text_ += c;
      return c == '\n' || c == '<' || text_.size() > kLongestName ? Step::kStopBefore : Step::kMore;
    }
    const auto tool = format_.tools.find(text_);
    if (tool == format_.tools.end()) return Step::kStopBefore;
    parameters_ = &tool->second;
    output_.begin_call(tool->first);
    output_.arguments() += '{';
    state_ = State::kAfterName;
    return Step::kMore;
  }

  Step feed_after_name(char c) {
    if (const auto tag = tags_.feed(c, kTagsAfterName)) return after_tag(kTagsAfterName[*tag]);
    if (!is_broken_ && trim(tags_.released()).empty()) return Step::kMore;
    // Arguments in some other form. They pass as they are, since to drop them would make a different call.
    output_.arguments() += tags_.released();
    is_broken_ = true;
    return Step::kMore;
  }

  Step after_tag(std::string_view tag) {
    if (!tag.ends_with('=')) {
      if (!is_broken_) output_.arguments() += '}';
      return Step::kStop;
    }
    text_.clear();
    state_ = State::kKey;
    return Step::kMore;
  }

  Step feed_key(char c) {
    if (c != '>') {
      text_ += c;
      return Step::kMore;
    }
    write_key();
    output_.arguments() += "\": ";
    const auto parameter = parameters_->find(text_);
    types_ = parameter == parameters_->end() ? kAnyType : parameter->second;
    text_.clear();
    is_streaming_ = false;
    if (types_ == kString) start_string();
    state_ = State::kBeforeValue;
    return Step::kMore;
  }

  void write_key() {
    output_.arguments() += has_members_ ? ", \"" : "\"";
    append_escaped(text_, output_.arguments());
    has_members_ = true;
  }

  Step feed_value(char c) {
    using Patterns = std::span<const std::string_view>;
    const Patterns patterns =
        format_.constrained ? Patterns(kTagsAfterConstrainedValue) : Patterns(kTagsAfterValue);
    const auto tag = tags_.feed(c, patterns);
    add_to_value(tags_.released());
    if (!tag) return Step::kMore;
    end_value();
    return after_tag(patterns[*tag]);
  }

  void add_to_value(std::string_view bytes) {
    if (is_streaming_) {
      append_escaped(bytes, output_.arguments());
      return;
    }
    text_ += bytes;
    const bool is_string_or_literal = (types_ & ~(kNull | kBoolean)) == kString;
    if (is_string_or_literal && text_.size() > kLongestLiteral) start_string();
  }

  void start_string() {
    output_.arguments() += '"';
    append_escaped(text_, output_.arguments());
    is_streaming_ = true;
  }

  void end_value() {
    if (!is_streaming_) {
      if (const std::optional<std::string> json = as_typed_json(text_, types_)) {
        output_.arguments() += *json;
        return;
      }
      start_string();
    }
    output_.arguments() += '"';
  }

  const Format& format_;
  Output& output_;
  State state_ = State::kBeforeFunction;
  TagFinder tags_;
  std::string text_;                            // the name, the key, or a value whose type is not yet known
  const ParameterTypes* parameters_ = nullptr;  // null until the call has begun
  Types types_ = kAnyType;
  bool is_streaming_ = false;  // the value is a string, and its opening quote is written
  bool has_members_ = false;
  bool is_broken_ = false;
};

}  // namespace

std::unique_ptr<CallReader> make_xml_call_reader(const Format& format, Output& output) {
  return std::make_unique<XmlCallReader>(format, output);
}

}  // namespace triga::reply
