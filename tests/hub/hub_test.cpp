#include <algorithm>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "base/gguf_names.h"
#include "base/spelling.h"
#include "hub/model_name.h"
#include "hub/source.h"
#include "hub/store.h"
#include "platform/files.h"
#include "support/refusal.h"
#include "support/temp_folder.h"

namespace triga::hub {
namespace {

using test::HasSubstr;
using test::refusal;

// Short texts, dense in the characters that give a name or a path its structure.
rc::Gen<std::string> text_of(const std::string& alphabet) {
  return rc::gen::scale(0.1, rc::gen::container<std::string>(rc::gen::elementOf(alphabet)));
}

TEST(ModelName, SplitsAtTheTag) {
  EXPECT_EQ(parse_model_name("Qwen/Qwen2.5-0.5B:Q4_0"), (ModelName{"Qwen/Qwen2.5-0.5B", "Q4_0"}));
  EXPECT_EQ(parse_model_name("hf.co/a/b"), (ModelName{"a/b", ""}));
  EXPECT_EQ(parse_model_name("Acme/Tiny:Q4_0").key(), "acme--tiny@q4_0");
}

TEST(ModelName, RefusesWhatTheHubDoes) {
  for (const char* text :
       {"", "a/", "/a", "a/b/c", "a/..", "a/b..c", "a--b", "-a", "a.", "a:", "a:b:c", "a b"}) {
    EXPECT_THAT(refusal(ErrorKind::kInvalidArgument, [&] { parse_model_name(text); }), HasSubstr(text));
  }
  EXPECT_TRUE(try_parse_model_name(std::string(kMaxNamePartBytes, 'a')));
  EXPECT_FALSE(try_parse_model_name(std::string(kMaxNamePartBytes + 1, 'a')));
  EXPECT_TRUE(try_parse_model_name("a:" + std::string(kMaxNameBytes - 2, 'b')));
  EXPECT_FALSE(try_parse_model_name("a:" + std::string(kMaxNameBytes - 1, 'b')));
}

RC_GTEST_PROP(ModelName, EveryWellFormedNameParses, ()) {
  const auto word = rc::gen::map(text_of("aZ0_"), [](const std::string& rest) { return "a" + rest; });
  const std::string repository = *word + '/' + *word + *rc::gen::element('-', '.') + *word;
  const ModelName name{repository, *text_of("qK4_.-")};
  RC_ASSERT(try_parse_model_name(name.text()) == name);
}

// As the key leads back to the name, no two models share one.
RC_GTEST_PROP(ModelName, WhateverParsesHasAKeyOfItsOwn, ()) {
  for (const std::string& text : *rc::gen::container<std::vector<std::string>>(text_of("aaaBB0_-./:@\\"))) {
    const auto name = try_parse_model_name(text);
    if (!name) continue;
    const std::string key = name->key();
    RC_ASSERT(name->text() == text);
    RC_ASSERT(stays_inside(key) && key.find('/') == std::string::npos && !key.starts_with('.'));
    RC_ASSERT(name_from_key(key).value().text() == to_lower(text));
  }
}

RC_GTEST_PROP(SourcePath, WhatStaysInsideIsRelativeAndNeverClimbs, ()) {
  const std::filesystem::path path = *text_of("aa../");
  if (!stays_inside(path.string())) return;
  RC_ASSERT(path.is_relative() && path.has_filename() && path.lexically_normal() == path);
  RC_ASSERT(std::count(path.begin(), path.end(), "..") == 0);
}

TEST(GgufNames, FindTheFormat) {
  EXPECT_EQ(gguf_format_tag("Qwen3-0.6B-Q4_K_M.gguf"), "Q4_K_M");
  EXPECT_EQ(gguf_format_tag("tiny_q8_0.GGUF"), "Q8_0");
  EXPECT_EQ(gguf_format_tag("tiny-bf16.i1-IQ4_XS.gguf"), "IQ4_XS");
  EXPECT_EQ(gguf_format_tag("tiny-UD-Q4_K_XL.gguf"), "UD-Q4_K_XL");
  EXPECT_EQ(gguf_format_tag("tiny-q4_0-qat.gguf"), "Q4_0");
  EXPECT_EQ(gguf_format_tag("Q6_K/tiny-00002-of-00002.gguf"), "Q6_K");
  EXPECT_EQ(gguf_format_tag("Qwen2-7B.gguf"), "");
  EXPECT_EQ(gguf_format_tag(".gguf"), "");
}

TEST(GgufNames, FindThePartsOfASplit) {
  EXPECT_THAT(parts_of_gguf("a/m-00002-of-00002.gguf"),
              testing::ElementsAre("a/m-00001-of-00002.gguf", "a/m-00002-of-00002.gguf"));
  for (const char* whole :
       {"m.gguf", "m-00000-of-00002.gguf", "m-00003-of-00002.gguf", "m-00001-of-0000x.gguf"}) {
    EXPECT_THAT(parts_of_gguf(whole), testing::ElementsAre(whole));
  }
}

TEST(FormatBytes, ChangesUnitWhereItWouldRoundToAThousand) {
  EXPECT_EQ(format_bytes(999), "999 B");
  EXPECT_EQ(format_bytes(999'949), "999.9 kB");
  EXPECT_EQ(format_bytes(999'951), "1.0 MB");
  EXPECT_EQ(format_bytes(UINT64_MAX), "18.4 EB");
}

TEST(Store, TheProgressCallbackCanCancel) {
  const test::TempFolder temp;
  const auto old_file = temp.write("old.gguf", "old");
  const auto new_file = temp.write("new.gguf", std::string(1'000'000, 'n'));
  Store store(temp.path() / "store");
  store.pull_local("m", old_file);

  const auto cancel = [](const PullProgress& progress) {
    EXPECT_EQ(progress.total_bytes, 1'000'000U);
    if (progress.done_bytes > 0) throw Error(ErrorKind::kCancelled, "stop");
  };
  EXPECT_EQ(refusal(ErrorKind::kCancelled, [&] { store.pull_local("m", new_file, {cancel}); }), "stop");
  EXPECT_EQ(read_file(store.list().at(0).path, 10), "old");
  EXPECT_EQ(store.pull_local("m", new_file).size_bytes, 1'000'000U);
}

}  // namespace
}  // namespace triga::hub
