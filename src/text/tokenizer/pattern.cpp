#include "text/tokenizer/pattern.h"

#include <algorithm>
#include <array>
#include <new>
#include <optional>
#include <string>
#include <vector>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/error.h"
#include "base/utf8.h"
#include "text/tokenizer/regex_dialect.h"
#include "text/tokenizer/tokenizer_limits.h"

namespace triga::tokenization {
namespace {

template <auto kFree>
struct Free {
  void operator()(auto* object) const { kFree(object); }
};

template <class Object, auto kFree>
using Owned = std::unique_ptr<Object, Free<kFree>>;

template <class Object>
Object* allocated(Object* object) {
  if (object == nullptr) throw std::bad_alloc();
  return object;
}

PCRE2_SPTR code_units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string describe_error(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

// PCRE2's own match limit starts again at each position of the text, so it would let quadratic time through.
struct Budget {
  size_t steps_left = kBasePatternSteps;
  size_t attempt = 0;   // where the match being tried starts
  size_t position = 0;  // of the last callout

  // A callout costs one step, and one more for each byte moved since the last.
  static int charge(pcre2_callout_block* callout, void* self) {
    Budget& budget = *static_cast<Budget*>(self);
    if (callout->start_match != budget.attempt) budget.attempt = budget.position = callout->start_match;
    const auto [from, to] = std::minmax(budget.position, callout->current_position);
    const size_t cost = 1 + to - from;
    if (cost > budget.steps_left) return PCRE2_ERROR_MATCHLIMIT;
    budget.steps_left -= cost;
    budget.position = callout->current_position;
    return 0;
  }
};

}  // namespace

struct Pattern::Code {
  std::string source;
  Owned<pcre2_code, pcre2_code_free> compiled;
};

Pattern Pattern::from_regex(std::string_view regex) { return {regex, true}; }
Pattern Pattern::from_text(std::string_view text) { return {text, false}; }

Pattern::Pattern(std::string_view source, bool is_regex) {
  if (source.size() > kMaxPatternBytes) {
    fail(ErrorKind::kLimitExceeded, "a pattern has {} bytes, more than the limit of {}", source.size(),
         kMaxPatternBytes);
  }
  const std::string text = is_regex ? translate_to_pcre2(source) : std::string(source);
  const uint32_t options = PCRE2_UTF | (is_regex ? PCRE2_UCP | PCRE2_MULTILINE : PCRE2_LITERAL);
  const Owned<pcre2_compile_context, pcre2_compile_context_free> context(
      allocated(pcre2_compile_context_create(nullptr)));
  pcre2_set_newline(context.get(), PCRE2_NEWLINE_LF);

  int error = 0;
  PCRE2_SIZE error_offset = 0;
  auto code = std::make_shared<Code>();
  code->source = source;
  code->compiled.reset(
      pcre2_compile(code_units(text), text.size(), options, &error, &error_offset, context.get()));
  if (!code->compiled) {
    fail(ErrorKind::kUnsupported, "the pattern {} does not compile: {}", quote(source),
         describe_error(error));
  }
  pcre2_jit_compile(code->compiled.get(), PCRE2_JIT_COMPLETE);  // where this fails, PCRE2 interprets
  code_ = std::move(code);
}

struct Matcher::State {
  Owned<pcre2_match_data, pcre2_match_data_free> data{allocated(pcre2_match_data_create(1, nullptr))};
  Owned<pcre2_match_context, pcre2_match_context_free> context{
      allocated(pcre2_match_context_create(nullptr))};
  Owned<pcre2_jit_stack, pcre2_jit_stack_free> large_stack;
  Budget budget;
  std::vector<ByteRange> matches;

  std::optional<ByteRange> find(const Pattern::Code& code, std::string_view text, size_t from) {
    const auto match = [&] {
      budget.attempt = budget.position = from;
      return pcre2_match(code.compiled.get(), code_units(text), text.size(), from, PCRE2_NO_UTF_CHECK,
                         data.get(), context.get());
    };
    int status = match();
    // A repeated group takes stack for each turn, so only a very long word gets here.
    if (status == PCRE2_ERROR_JIT_STACKLIMIT && !large_stack) {
      large_stack.reset(allocated(pcre2_jit_stack_create(kMiB, kMaxPatternMemory, nullptr)));
      pcre2_jit_stack_assign(context.get(), nullptr, large_stack.get());
      status = match();
    }
    if (status == PCRE2_ERROR_NOMATCH) return std::nullopt;
    if (status < 0) {
      fail(ErrorKind::kLimitExceeded, "the tokenizer's pattern {} backtracks too much on this text: {}",
           quote(code.source), describe_error(status));
    }
    const PCRE2_SIZE* offsets = pcre2_get_ovector_pointer(data.get());
    return ByteRange{offsets[0], offsets[1]};
  }
};

Matcher::Matcher() : state_(std::make_unique<State>()) {
  pcre2_match_context* context = state_->context.get();
  pcre2_set_callout(context, Budget::charge, &state_->budget);
  pcre2_set_match_limit(context, INT32_MAX);
  pcre2_set_heap_limit(context, kMaxPatternMemory / kKiB);
}

Matcher::~Matcher() = default;

std::span<const ByteRange> Matcher::find_all(const Pattern& pattern, std::string_view text) {
  std::vector<ByteRange>& matches = state_->matches;
  matches.clear();
  if (text.empty()) return matches;
  state_->budget.steps_left += kPatternStepsPerByte * text.size();
  size_t from = 0;
  while (const std::optional<ByteRange> match = state_->find(*pattern.code_, text, from)) {
    // An empty match that touches the match before it does not count.
    const bool counts = matches.empty() || match->end != matches.back().end;
    if (counts) matches.push_back(*match);
    if (match->end == text.size()) break;
    from = counts ? match->end : from + decode_utf8(text.substr(from)).size;
  }
  return matches;
}

}  // namespace triga::tokenization
