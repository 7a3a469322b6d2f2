#include "text/reply/answer_reader.h"

namespace triga::reply {
namespace {

using Patterns = std::span<const std::string_view>;

// Each style's patterns are one run of this table, from its closing tags to its last opener.
constexpr std::string_view kTagged[] = {"</function>", "</tool_call>", " <tool_call>", " <function="};
constexpr size_t kClosingTags = 2;
constexpr std::string_view kLlama[] = {" <|python_tag|>", " {"};

Patterns patterns_for(const Format& format, bool is_at_start, bool is_after_call) {
  if (format.style == CallStyle::kLlama) return is_at_start ? Patterns(kLlama) : call_openers(format);
  if (is_after_call) return Patterns(kTagged).first(kClosingTags + call_openers(format).size());
  return is_at_start || format.calls_follow_content ? call_openers(format) : Patterns();
}

// What stands between calls, and the extra brace that models leave after one.
bool is_filler(char c, CallStyle style) {
  return is_space(c) || c == '}' || (style == CallStyle::kLlama && (c == ';' || c == ','));
}

}  // namespace

Patterns call_openers(const Format& format) {
  if (format.tools.empty() || format.style == CallStyle::kLlama) return {};
  // Qwen's coding models often leave <tool_call> out.
  const bool takes_bare_function = format.style == CallStyle::kQwenXml && !format.constrained;
  return Patterns(kTagged).subspan(kClosingTags, takes_bare_function ? 2 : 1);
}

AnswerReader::AnswerReader(const Format& format, Output& output, bool one_call)
    : format_(format), output_(output), one_call_(one_call) {}

void AnswerReader::feed(char c) {
  if (format_.tools.empty()) {
    output_.content() += c;
  } else if (call_) {
    feed_call(c);
  } else if (!is_complete()) {
    feed_text(c);
  }
}

void AnswerReader::feed_text(char c) {
  if (is_after_call_ && tags_.is_idle() && is_filler(c, format_.style)) return;
  const Patterns patterns = patterns_for(format_, is_at_start_, is_after_call_);
  const auto found = tags_.feed(c, patterns);
  add_content(tags_.released());
  if (!found) {
    // A tag that may stand only at the start has missed its place.
    if (!is_at_start_ && !tags_.is_idle() && patterns_for(format_, false, false).empty()) {
      tags_.release();
      add_content(tags_.released());
    }
  } else if (patterns[*found] == " {" && !is_at_start_) {
    add_content(tags_.held());
  } else if (!patterns[*found].starts_with("</")) {
    open_call(patterns[*found].substr(1));
  }
}

void AnswerReader::open_call(std::string_view opener) {
  candidate_ = tags_.held();
  calls_before_ = output_.call_count();
  call_ = format_.style == CallStyle::kQwenXml ? make_xml_call_reader(format_, output_)
                                               : make_json_call_reader(format_, output_);
  if (opener == format_.call_open.text) return;
  for (const char c : opener) call_->feed(c);
}

void AnswerReader::feed_call(char c) {
  const CallReader::Step step = call_->feed(c);
  if (step != CallReader::Step::kStopBefore && !call_has_begun()) candidate_ += c;
  if (step == CallReader::Step::kMore) return;
  end_call();
  if (step == CallReader::Step::kStopBefore) feed(c);
}

void AnswerReader::end_call() {
  call_.reset();
  if (call_has_begun()) {
    is_at_start_ = is_after_call_ = has_called_ = true;
  } else {
    add_content(candidate_);
  }
}

void AnswerReader::add_content(std::string_view text) {
  if (text.empty()) return;
  // The white space on both sides of the call is gone, and two words must not run together.
  if (is_after_call_ && has_content_) output_.content() += '\n';
  output_.content() += text;
  has_content_ = true;
  is_at_start_ = is_after_call_ = false;
}

bool AnswerReader::finish(Ending ending) {
  if (call_) {
    const bool is_whole = call_->finish(ending);
    end_call();
    return is_whole;
  }
  tags_.release();
  const bool is_in_closing_tag =
      is_after_call_ && tags_.released().starts_with('<') && kCallClose.starts_with(tags_.released());
  if (!is_in_closing_tag) add_content(tags_.released());
  return true;
}

}  // namespace triga::reply
