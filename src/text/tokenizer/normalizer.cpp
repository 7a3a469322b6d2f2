#include "text/tokenizer/normalizer.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "text/tokenizer/tokenizer_limits.h"
#include "text/tokenizer/unicode.h"

namespace triga::tokenization {
namespace {

// Applies edits to a segment, given from left to right. The segment's text is unchanged until finish().
class Editor {
 public:
  Editor(Segment& segment, size_t max_bytes) : segment_(segment), max_bytes_(max_bytes) {}

  void replace(ByteRange range, std::string_view text) {
    copy_up_to(range.begin);
    // A literal range that reaches into the edit takes in all of it.
    move_edges(&ByteRange::begin, next_begin_, range.end, [&](size_t) { return out_.size(); });
    append(text);
    move_edges(&ByteRange::end, next_end_, range.end, [&](size_t) { return out_.size(); });
    if (out_.empty() && range.end > 0) segment_.starts_input = false;
    copied_ = range.end;
  }

  void finish() {
    copy_up_to(segment_.text.size());
    segment_.text = std::move(out_);
  }

 private:
  void copy_up_to(size_t end) {
    const auto shifted = [&](size_t edge) { return out_.size() + edge - copied_; };
    move_edges(&ByteRange::begin, next_begin_, end + 1, shifted);
    move_edges(&ByteRange::end, next_end_, end + 1, shifted);
    append(std::string_view(segment_.text).substr(copied_, end - copied_));
  }

  void move_edges(size_t ByteRange::* edge, size_t& next, size_t below, auto new_offset) {
    std::vector<ByteRange>& ranges = segment_.literal;
    for (; next < ranges.size() && ranges[next].*edge < below; ++next) {
      ranges[next].*edge = new_offset(ranges[next].*edge);
    }
  }

  void append(std::string_view text) {
    if (out_.size() + text.size() > max_bytes_) {
      fail(ErrorKind::kLimitExceeded, "the tokenizer's normaliser grows a text past the limit of {} bytes",
           max_bytes_);
    }
    out_ += text;
  }

  Segment& segment_;
  size_t max_bytes_;
  std::string out_;
  size_t copied_ = 0;      // how much of the old text is dealt with
  size_t next_begin_ = 0;  // the first literal range whose begin is still an offset in the old text
  size_t next_end_ = 0;
};

// Every form leaves ASCII alone, and joins nothing onto the left of it. So only the runs of other characters
// need work, each with the character before it.
void normalize_unicode(Normalizer::UnicodeForm form, std::string_view text, Editor& editor) {
  const auto is_ascii = [](unsigned char byte) { return byte < 0x80; };
  for (auto run_end = text.begin(); run_end != text.end();) {
    auto run_begin = std::find_if_not(run_end, text.end(), is_ascii);
    if (run_begin == text.end()) return;
    run_end = std::find_if(run_begin, text.end(), is_ascii);
    if (run_begin != text.begin()) --run_begin;

    const std::string normal = to_normal_form({run_begin, run_end}, form.composed, form.compatibility);
    const auto [old_part, new_part] = std::mismatch(run_begin, run_end, normal.begin(), normal.end());
    editor.replace(
        {static_cast<size_t>(old_part - text.begin()), static_cast<size_t>(run_end - text.begin())},
        {new_part, normal.end()});
  }
}

}  // namespace

void Normalizer::add(Step step) {
  if (steps_.size() == kMaxSteps) {
    fail(ErrorKind::kLimitExceeded, "the normaliser has more than the limit of {} steps", kMaxSteps);
  }
  steps_.push_back(std::move(step));
}

void Normalizer::apply(Segment& segment, Matcher& matcher) const {
  const size_t max_bytes = std::min(kMaxNormalizerGrowth * (segment.text.size() + 1), kMaxNormalizedBytes);
  for (const Step& step : steps_) {
    if (segment.text.empty()) return;
    Editor editor(segment, max_bytes);
    if (const auto* form = std::get_if<UnicodeForm>(&step)) {
      normalize_unicode(*form, segment.text, editor);
    } else if (const auto* prepend = std::get_if<Prepend>(&step)) {
      editor.replace({0, 0}, prepend->text);
    } else {
      const auto& [pattern, text] = std::get<Replace>(step);
      for (const ByteRange match : matcher.find_all(pattern, segment.text)) editor.replace(match, text);
    }
    editor.finish();
  }
}

}  // namespace triga::tokenization
