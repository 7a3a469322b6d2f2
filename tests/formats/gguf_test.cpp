#include "formats/gguf.h"

#include <algorithm>
#include <limits>
#include <map>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "formats/checkpoint_invariants.h"
#include "formats/file_kind.h"
#include "formats/ggml_type.h"
#include "formats/gguf_parts.h"
#include "formats/gguf_writer.h"
#include "support/refusal.h"
#include "support/temp_folder.h"

namespace triga::test {
namespace {

using enum ErrorKind;

constexpr uint32_t kF32 = 0;
constexpr uint32_t kQ4_0 = 2;
constexpr uint32_t kIQ2_XS = 17;

constexpr size_t kVersionAt = 4;
constexpr size_t kTensorCountAt = 8;
constexpr size_t kKeyCountAt = 16;
constexpr size_t kFirstEntryAt = 24;

GgufFile open(std::string_view bytes) { return {storage_of(bytes), "test.gguf"}; }

std::string gguf_refusal(ErrorKind kind, std::string_view bytes) {
  std::string message = refusal(kind, [&] { open(bytes); });
  EXPECT_THAT(message, ::testing::StartsWith("test.gguf"));
  return message;
}

template <class Number>
std::string patched(std::string bytes, size_t at, Number value) {
  return bytes.replace(at, sizeof value, GgufWriter::encode(value));
}

std::string sample() {
  return GgufWriter()
      .set("words", std::vector<std::string>{"a", "", "bc"})
      .set("numbers", std::vector{1.F, 2.F})
      .add("first", kF32, {2, 3}, std::string(24, 'a'))
      .add("second", kQ4_0, {32}, std::string(18, 'b'))
      .bytes();
}

RC_GTEST_PROP(Gguf, ReadsBackMetadata,
              (bool flag, int64_t integer, const std::string& text, const std::vector<std::string>& texts,
               const std::vector<int16_t>& integers)) {
  GgufWriter writer;
  writer.set("flag", flag)
      .set("integer", integer)
      .set("text", text)
      .set("texts", texts)
      .set("list", integers);
  const GgufFile file = writer.open();
  RC_ASSERT(*file.boolean("flag") == flag);
  RC_ASSERT(*file.integer("integer") == integer);
  RC_ASSERT(std::string(*file.string("text")) == text);
  RC_ASSERT(std::ranges::equal(*file.strings("texts"), texts));
  RC_ASSERT(std::ranges::equal(*file.integers("list"), integers));
  RC_ASSERT(std::ranges::equal(*file.numbers("list"), integers));
}

RC_GTEST_PROP(Gguf, DamageIsRefusedOrLeavesTensorsInsideTheFile, (const std::map<uint8_t, char>& changes)) {
  std::string bytes = sample();
  const auto shift = *rc::gen::arbitrary<uint8_t>();
  for (const auto& [at, byte] : changes) bytes[(at + shift) % bytes.size()] = byte;
  try {
    for (const Tensor& tensor : open(bytes).tensors()) check_invariants(tensor);
  } catch (const Error& error) {
    RC_ASSERT(std::string_view(error.what()).starts_with("test.gguf"));
  }
}

template <class... Integers>
void expect_extremes_are_read() {
  const auto expect = [](auto value) {
    EXPECT_EQ(GgufWriter().set("key", value).open().integer("key"), value);
  };
  (expect(std::numeric_limits<Integers>::min()), ...);
  (expect(std::numeric_limits<Integers>::max()), ...);
}

TEST(Gguf, ReadsNumbersOfEveryWidth) {
  expect_extremes_are_read<uint8_t, int8_t, uint16_t, int16_t, uint32_t, int32_t, int64_t>();
  const GgufFile file = GgufWriter().set("f32", 0.1F).set("f64", 0.1).set("u64", uint64_t{1} << 63).open();
  EXPECT_EQ(file.number("f32"), 0.1F);
  EXPECT_EQ(file.number("f64"), 0.1);
  EXPECT_THAT(refusal(kInvalidFile, [&] { file.integer("u64"); }), HasSubstr("9223372036854775808"));
}

TEST(Gguf, TellsAnAbsentKeyFromOneOfAnotherType) {
  const GgufFile file = GgufWriter().set("real", 1.5).set("flag", true).set("list", std::vector{1}).open();
  EXPECT_THAT(file.keys(), ::testing::ElementsAre("flag", "list", "real"));
  EXPECT_EQ(file.integer("other"), std::nullopt);
  EXPECT_EQ(file.strings("other"), std::nullopt);
  EXPECT_THAT(refusal(kInvalidFile, [&] { file.integer("real"); }), HasSubstr("type f64, not integer"));
  EXPECT_THAT(refusal(kInvalidFile, [&] { file.number("flag"); }), HasSubstr("type bool, not number"));
  EXPECT_THAT(refusal(kInvalidFile, [&] { file.integer("list"); }), HasSubstr("array of i32, not integer"));
  EXPECT_THAT(refusal(kInvalidFile, [&] { file.strings("list"); }), HasSubstr("not array of string"));
}

TEST(Gguf, ReadsVersionsTwoAndThreeOnly) {
  EXPECT_EQ(open(patched(sample(), kVersionAt, 2U)).tensor_count(), 2U);
  EXPECT_THAT(gguf_refusal(kUnsupported, patched(sample(), kVersionAt, 1U)), HasSubstr("version 1"));
  EXPECT_THAT(gguf_refusal(kUnsupported, patched(sample(), kVersionAt, 4U)), HasSubstr("version 4"));
  EXPECT_THAT(gguf_refusal(kUnsupported, patched(sample(), kVersionAt, 3U << 24)), HasSubstr("big-endian"));
}

TEST(Gguf, NamesWhatAFileIsInstead) {
  EXPECT_THAT(gguf_refusal(kInvalidFile, ""), HasSubstr("is empty"));
  EXPECT_THAT(gguf_refusal(kInvalidFile, "Entry not found"), HasSubstr("starts with \"Entr\""));
  EXPECT_THAT(gguf_refusal(kInvalidFile, "<html lang=en>"), HasSubstr("HTML page"));
  EXPECT_THAT(gguf_refusal(kUnsupported, "tjgg...."), HasSubstr("GGML format"));
  EXPECT_EQ(
      gguf_refusal(kInvalidFile, "version https://git-lfs.github.com/spec/v1\n"),
      "test.gguf is a Git LFS pointer (43 bytes), not the weights. Run \"git lfs pull\" in that folder.");
}

TEST(Gguf, RefusesAFileCutOffAnywhere) {
  const std::string bytes = sample();
  for (size_t size = kVersionAt; size < bytes.size(); ++size) {
    EXPECT_THAT(gguf_refusal(kInvalidFile, bytes.substr(0, size)), HasSubstr("cut off")) << size;
  }
}

TEST(Gguf, RefusesCountsBeforeTakingMemory) {
  constexpr uint64_t kHuge = uint64_t{1} << 60;
  for (const size_t at : {kTensorCountAt, kKeyCountAt}) {
    EXPECT_THAT(gguf_refusal(kLimitExceeded, patched(sample(), at, kHuge)), HasSubstr(std::to_string(kHuge)));
    EXPECT_THAT(gguf_refusal(kInvalidFile, patched(sample(), at, uint64_t{60'000})),
                HasSubstr("claims 60000"));
  }
  EXPECT_THAT(gguf_refusal(kInvalidFile, patched(sample(), kFirstEntryAt, ~uint64_t{0})),
              HasSubstr("cut off"));

  const std::string array = GgufWriter().set("list", std::vector<double>{}).bytes();
  EXPECT_THAT(gguf_refusal(kLimitExceeded, patched(array, array.size() - 8, kHuge << 1)),
              HasSubstr("\"list\""));
  const std::string deep = GgufWriter().add("t", kF32, Shape(kMaxTensorRank + 1, 1), "1234").bytes();
  EXPECT_THAT(gguf_refusal(kLimitExceeded, deep), HasSubstr("9 axes"));
}

TEST(Gguf, RefusesAHeaderPastTheLimit) {
  const std::string header = GgufWriter().set("text", "").bytes();
  const TempFolder folder;
  const auto path = folder.write("m.gguf", patched(header, header.size() - 8, kMaxGgufHeaderBytes));
  std::filesystem::resize_file(path, 2 * kMaxGgufHeaderBytes);
  EXPECT_THAT(refusal(kLimitExceeded, [&] { GgufFile::open(path); }), HasSubstr("header larger than"));
}

TEST(Gguf, RefusesBadMetadata) {
  const auto with_value = [](const std::string& value) {
    return GgufWriter().set_encoded("key", value).bytes();
  };
  const std::string array = GgufWriter::encode(GgufType::kArray);
  EXPECT_THAT(gguf_refusal(kInvalidFile, with_value(GgufWriter::encode(13U))), HasSubstr("value type 13"));
  EXPECT_THAT(gguf_refusal(kUnsupported, with_value(array + array + std::string(8, '\0'))),
              HasSubstr("array of arrays"));

  std::string twice = GgufWriter().set("key1", 1).set("key2", 2).bytes();
  EXPECT_THAT(gguf_refusal(kInvalidFile, twice.replace(twice.find("key2"), 4, "key1")), HasSubstr("twice"));
  for (const int alignment : {0, -32, 24, 1 << 30}) {
    EXPECT_THAT(gguf_refusal(kInvalidFile, GgufWriter().set("general.alignment", alignment).bytes()),
                HasSubstr("general.alignment is " + std::to_string(alignment)));
  }
}

TEST(Gguf, RefusesBadTensors) {
  const auto with_shape = [](uint32_t type, const Shape& shape) {
    return gguf_refusal(kInvalidFile, GgufWriter().add("t", type, shape, std::string(64, 'x')).bytes());
  };
  constexpr size_t kRoot = size_t{1} << 32;
  EXPECT_THAT(with_shape(kF32, {kRoot, kRoot}), HasSubstr("overflows"));
  EXPECT_THAT(with_shape(kF32, {kRoot, kRoot, 0}), HasSubstr("overflows"));
  EXPECT_THAT(with_shape(kQ4_0, {2, 16}), HasSubstr("rows of 16 values, but Q4_0 needs a multiple of 32"));

  const auto with_offset = [](uint64_t offset) {
    const size_t at = sample().find("second") + 6 + 4 + 8 + 4;  // past the name, rank, shape and type
    return gguf_refusal(kInvalidFile, patched(sample(), at, offset));
  };
  EXPECT_THAT(with_offset(0), HasSubstr("overlap"));
  EXPECT_THAT(with_offset(24), HasSubstr("not a multiple of the alignment"));
  EXPECT_THAT(with_offset(~uint64_t{31}), HasSubstr("cut off"));
  EXPECT_THAT(
      gguf_refusal(kInvalidFile, GgufWriter().add("t", kF32, {0}, "").add("t", kF32, {0}, "").bytes()),
      HasSubstr("twice"));
}

TEST(Gguf, GivesMetadataWhateverTheTensorTypes) {
  for (const auto& [type, name] :
       std::map<uint32_t, std::string>{{kIQ2_XS, "IQ2_XS"}, {999, "ggml type 999"}}) {
    const GgufFile file = GgufWriter().set("key", 7).add("t", type, {256}, std::string(144, 'x')).open();
    EXPECT_EQ(file.integer("key"), 7);
    EXPECT_THAT(refusal(kUnsupported, [&] { file.tensors(); }), HasSubstr("stored as " + name));
  }
}

TEST(Gguf, EveryDTypeHasAGgmlTypeOfItsSize) {
  for (const DType dtype : kAllDTypes) {
    const auto type = std::ranges::find(ggml_types(), std::optional(dtype), &GgmlType::dtype);
    ASSERT_NE(type, ggml_types().end()) << name(dtype);
    EXPECT_EQ(parse_dtype(type->format.name), dtype);
    EXPECT_EQ(type->format.block_values, info(dtype).block_values);
    EXPECT_EQ(type->format.block_bytes, info(dtype).block_bytes);
  }
}

TEST(Gguf, ViewsOutliveEvictionAndTensorsOutliveTheFile) {
  const TempFolder folder;
  std::vector<Tensor> tensors;
  {
    const GgufFile file = GgufFile::open(folder.write("m.gguf", sample()));
    const std::vector<std::string_view> words = *file.strings("words");
    file.evict_header();
    EXPECT_THAT(words, ::testing::ElementsAre("a", "", "bc"));
    tensors = file.tensors();
  }
  EXPECT_EQ(tensors[0].shape, (Shape{2, 3}));
  EXPECT_EQ(as_text(tensors[1].bytes), std::string(18, 'b'));
}

TEST(GgufParts, AreCheckedAgainstTheirCountOfTensors) {
  const TempFolder folder;
  GgufWriter writer;
  writer.set("split.count", 2).set("split.tensors.count", 3).add("t", kF32, {1}, "1234");
  const auto first = folder.write("m-00001-of-00002.gguf", writer.set("split.no", 0).bytes());
  const auto second = folder.write("m-00002-of-00002.gguf", writer.set("split.no", 1).bytes());
  EXPECT_EQ(open_first_gguf_part(second).name(), first);
  EXPECT_THAT(refusal(kInvalidFile, [&] { open_gguf_parts(first); }), HasSubstr("hold 2 tensors"));

  const auto stray = folder.write("stray.gguf", writer.set("split.no", 2).bytes());
  EXPECT_THAT(refusal(kInvalidFile, [&] { open_gguf_parts(stray); }), HasSubstr("split.no is 2"));
  EXPECT_EQ(open_gguf_parts(folder.write("merged.gguf", writer.set("split.count", 0).bytes())).size(), 1U);
}

}  // namespace
}  // namespace triga::test
