// What Jinja cannot be the oracle for: origins, messages and limits.
#include "text/jinja/template.h"

#include <atomic>
#include <thread>

#include <gtest/gtest.h>

#include "support/refusal.h"
#include "text/jinja/from_json.h"
#include "text/jinja/marked.h"

namespace triga::test {
namespace {

using jinja::Limits;
using jinja::Template;

// With what came from the variables between « and ».
std::string render(std::string_view source, const Limits& limits = {}) {
  const jinja::Value variables =
      jinja::from_json_text(R"({"s": " a<é\n", "d": {"k": ["v", 1]}})", "variables", jinja::Origin::kInput);
  const jinja::Rendered rendered = Template(source, "t.jinja").render(variables.entries(), limits);
  return marked(rendered.text, rendered.from_input);
}

std::string error_of(ErrorKind kind, std::string_view source, const Limits& limits = {}) {
  return refusal(kind, [&] { render(source, limits); });
}

std::string repeated(std::string_view piece, size_t count) {
  std::string text;
  for (size_t i = 0; i < count; ++i) text += piece;
  return text;
}

TEST(Origin, FollowsEachByte) {
  const std::pair<const char*, const char*> cases[] = {
      {"{{ '[' + s + ']' ~ s[1] * 2 }}", "[« a<é\n»]«aa»"},
      {"{{ ('x' + s + 'y')[::-1] }}", "y«\né<a »x"},
      {"{{ (s + 'x ') | trim }}", "«a<é\n»x"},
      {"{{ ('x' + s).split('<') | join('+') }}", "x« a»+«é\n»"},
      {"{{ s | trim | replace('<', '[') }}{{ '-x-'.replace('x', s[1]) }}", "«a»[«é»-«a»-"},
      {"{{ ('x' + s.strip()) | upper | center(6) }}", " X«A<É» "},
      {"{{ [s, 'x', d] | tojson }}", R"(["« a<é\n»", "x", {"«k»": ["«v»", 1]}])"},
      {"{{ s[3] | tojson(true) }}{{ d }}", R"("«\u00e9»"{'«k»': ['«v»', 1]})"},
      {"{{ '[%3s]' % s[1] }}{{ '[{}]'.format(s[1]) }}{{ (s[1] + '{}').format('x') }}", "[  «a»][«a»]«a»x"},
      {"{{ '<' | safe + s[2] }}{{ strftime_now(s[1]) }}", "<«&lt;a»"},
      {"{% macro m(x) %}[{{ x }}]{% endmacro %}{% set t %}{{ m(s[1]) }}{% endset %}{{ t[1:] }}", "«a»]"},
      {"{% for c in s[1:3] %}{{ c }}.{% endfor %}{% for k in d %}{{ k }}{% endfor %}", "«a».«<».«k»"},
      {"{% filter indent(1, true) %}{{ s[1] }}\nx{% endfilter %}", " «a»\n x"},
  };
  for (const auto& [source, expected] : cases) EXPECT_EQ(render(source), expected) << source;
}

TEST(Errors, NameTheTemplateTheLineAndTheCause) {
  EXPECT_EQ(error_of(ErrorKind::kInvalidArgument, "a\r\n{#\n#}{{ raise_exception('Roles must alternate') }}"),
            "t.jinja, line 3: Roles must alternate");
  EXPECT_EQ(error_of(ErrorKind::kInvalidArgument, "{% macro m() %}\n{{ d.x.y }}{% endmacro %}\n{{ m() }}"),
            R"(t.jinja, line 2: the dict has no attribute "x")");
  EXPECT_EQ(error_of(ErrorKind::kInvalidArgument, "{{ nobody + 1 }}"),
            R"(t.jinja, line 1: "nobody" is undefined)");
  EXPECT_EQ(error_of(ErrorKind::kInvalidFile, "{% if s %}\n{% endfor %}"),
            R"(t.jinja, line 2: unexpected tag "endfor"; the open block ends with "endif")");
  EXPECT_EQ(error_of(ErrorKind::kInvalidFile, "\n{{ s | shout }}\n\n"),
            R"(t.jinja, line 2: there is no filter named "shout")");
  EXPECT_EQ(error_of(ErrorKind::kInvalidFile, "ab\xff"), "t.jinja is not valid UTF-8 at byte 2");
}

TEST(Errors, NameWhatIsNotImplemented) {
  const std::pair<const char*, const char*> cases[] = {
      {"{% include 'x' %}", "include"},
      {"{{ s | wordwrap }}", "wordwrap"},
      {"{{ s.swapcase() }}", "swapcase"},
      {"{{ cycler(1) }}", "cycler"},
      {"{{ 2 ** 64 }}", "64 bits"},
      {"{{ '{:,}'.format(1) }}", "{:,}"},
      {"{{ d.items }}", "printing a function"},
      {"{% set ns = namespace() %}{% for c in s %}{% set ns.l = loop %}{% endfor %}{{ ns.l.last }}",
       "`loop`"},
      {"{% set ns = namespace() %}{% macro a() %}{% macro b() %}{% endmacro %}{% set ns.b = b %}{% endmacro "
       "%}"
       "{{ a() }}{{ ns.b() }}",
       "has returned"},
  };
  for (const auto& [source, name] : cases)
    EXPECT_THAT(error_of(ErrorKind::kUnsupported, source), HasSubstr(name));
}

TEST(Limits, BoundTheSource) {
  const std::pair<std::string, size_t> cases[] = {
      {repeated("x", jinja::kMaxSourceBytes + 1), jinja::kMaxSourceBytes},
      {"{{ " + repeated("(", 10'000), jinja::kMaxParseDepth},
      {"{{ " + repeated("not ", 10'000), jinja::kMaxParseDepth},
      {"{{ " + repeated("-", 10'000), jinja::kMaxParseDepth},
      {"{% set " + repeated("(", 10'000), jinja::kMaxParseDepth},
      {repeated("{% if s %}", 10'000), jinja::kMaxParseDepth},
      {"{{ s" + repeated(" + s", 10'000), jinja::kMaxExpressionHeight},
      {"{{ s" + repeated(".a", 10'000), jinja::kMaxExpressionHeight},
  };
  for (const auto& [source, limit] : cases) {
    EXPECT_THAT(error_of(ErrorKind::kLimitExceeded, source), HasSubstr("limit of " + std::to_string(limit)));
  }
}

// Runs the statement 1000 times, with a namespace `ns` whose `x` starts as a string.
std::string looped(const std::string& statement) {
  return "{% set ns = namespace(x='x') %}{% for i in range(1000) %}" + statement + "{% endfor %}";
}

TEST(Limits, BoundDepthAndSize) {
  const std::pair<std::string, size_t> cases[] = {
      {"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", jinja::kMaxCallDepth},
      {"{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}", jinja::kMaxCallDepth},
      {"{% macro f() %}{{ f()" + repeated("|e", 200) + " }}{% endmacro %}{{ f() }}", jinja::kMaxRecursion},
      {"{% set ns = namespace() %}{% set ns.x = ns %}{{ ns }}", jinja::kMaxRecursion},
      {looped("{% set ns.x = [ns.x] %}"), jinja::kMaxValueDepth},
      {looped("{% set ns.x = ns.x | select %}"), jinja::kMaxValueDepth},
      {looped("{% set ns.x = ns.x ~ ns.x %}"), jinja::kMaxStringBytes},
      {"{% set page = 'x' * 30000 %}" + looped("{{ page }}"), jinja::kMaxStringBytes},
      {"{{ 'x' * 10 ** 18 }}", jinja::kMaxStringBytes},
      {"{{ s.center(10 ** 18) }}", jinja::kMaxStringBytes},
      {"{{ '%.999999999f' % 1 }}", jinja::kMaxFormatPrecision},
      {"{{ range(10 ** 18) }}", jinja::kMaxRangeItems},
      {"{{ [1] * 10 ** 7 }}", jinja::kMaxMemoryBytes},
      {"{{ [1] * 10 ** 18 }}", jinja::kMaxSteps},
  };
  for (const auto& [source, limit] : cases) {
    EXPECT_THAT(error_of(ErrorKind::kLimitExceeded, source), HasSubstr("limit of " + std::to_string(limit)))
        << source;
  }
}

TEST(Limits, CountWorkInsideOneOperation) {
  const std::string doubled =
      "{% set ns = namespace(a=(), b=()) %}{% for i in range(99) %}"
      "{% set ns.a, ns.b = (ns.a, ns.a), (ns.b, ns.b) %}{% endfor %}";
  for (const std::string& source :
       {looped(looped("")), doubled + "{{ ns.a == ns.b }}", doubled + "{{ {ns.a: 1} }}",
        doubled + "{{ ns.a }}", doubled + "{{ ns.a | tojson }}",
        "{% set t = 'x' * 9999 %}" + looped("{{ 'y' in t }}")}) {
    EXPECT_THAT(error_of(ErrorKind::kLimitExceeded, source, {.steps = 100'000}), HasSubstr("100000 steps"));
  }
}

TEST(Limits, CountOnlyTheMemoryThatIsHeld) {
  const Limits limits{.memory_bytes = kMiB};
  EXPECT_EQ(render(looped("{% set ns.x = 'x' * 2000 %}"), limits), "");
  EXPECT_THAT(error_of(ErrorKind::kLimitExceeded, looped("{% set ns.x = namespace(x='x' * 2000) %}"), limits),
              HasSubstr("memory"));
}

class Witness final : public jinja::Object {
 public:
  const char* type_name() const override { return "witness"; }
};

TEST(Cycles, AreFreed) {
  for (const char* source : {
           "{% set ns = namespace(w=w) %}{% set ns.self = [ns] %}",
           "{% set ns = namespace(w=w) %}{% set ns.self = ns %}{{ raise_exception('') }}",
           "{% set held = w %}{% macro m() %}{{ m }}{{ held }}{% endmacro %}",
           "{% for x in [w] %}{{ loop.changed(loop) }}{% endfor %}",
           "{% set ns = namespace() %}{% set ns.g = [ns, w] | map(attribute='g') %}{{ [ns.g]|length }}",
       }) {
    const auto witness = std::make_shared<Witness>();
    try {
      jinja::Dict variables;
      variables.set("w", jinja::Value::object(witness));
      Template(source, "t").render(variables);
    } catch (const Error& error) {
      EXPECT_STREQ(error.what(), "t, line 1: ");
    }
    EXPECT_EQ(witness.use_count(), 1) << source;
  }
}

TEST(Template, KnowsWhichVariablesItReads) {
  const Template parsed("{% set b = 1 %}{% macro m(c) %}{{ a }}{{ b }}{{ c.d }}{% endmacro %}e", "t");
  EXPECT_TRUE(parsed.reads("a"));
  for (const char* name : {"b", "c", "d", "e", "m"}) EXPECT_FALSE(parsed.reads(name)) << name;
}

TEST(Template, RendersOnManyThreadsAtOnce) {
  const Template parsed(looped("{% set ns.x = ns.x[:3] ~ i %}") + "{{ ns.x }}", "t");
  std::atomic<int> right = 0;
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads)
    thread = std::thread([&] { right += parsed.render({}).text == "x01999"; });
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(right, 4);
}

}  // namespace
}  // namespace triga::test
