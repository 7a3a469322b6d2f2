#include "formats/qairt/embedding_table.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/spelling.h"
#include "formats/file_kind.h"
#include "formats/folder_files.h"
#include "formats/limits.h"
#include "formats/npy_header.h"
#include "platform/mapped_file.h"

namespace triga::qairt {
namespace {

struct TableType {
  std::string_view genie;
  std::string_view numpy;
  Element element;
};

constexpr auto kTableTypes = std::to_array<TableType>({
    {"float32", "<f4", Element::kFloat32},
    {"float16", "<f2", Element::kFloat16},
    {"ufixed8", "|u1", Element::kUint8},
    {"ufixed16", "<u2", Element::kUint16},
    {"sfixed8", "|i1", Element::kInt8},
    {"sfixed16", "<i2", Element::kInt16},
});

Element table_element(std::string_view file, std::string_view TableType::* spelling, std::string_view type) {
  const auto found = std::ranges::find(kTableTypes, type, spelling);
  if (found == kTableTypes.end())
    fail(ErrorKind::kUnsupported, "{}: Triga does not read an embedding table of type {}", file, quote(type));
  return found->element;
}

std::string_view table_name(const BundleFiles& files, const JsonSection& embedding) {
  if (const std::optional<std::string_view> name = embedding.string("lut-path")) return *name;
  constexpr std::string_view kRaw = "embedding_weights.raw";
  constexpr std::string_view kNpy = "embed_tokens.npy";
  return is_present(files.folder / kNpy) && !is_present(files.folder / kRaw) ? kNpy : kRaw;
}

}  // namespace

EmbeddingTable read_embedding_table(const BundleFiles& files, const DecoderSizes& sizes) {
  const JsonSection embedding = files.dialog.section("embedding");
  if (const size_t width = embedding.size("size", kMaxHiddenSize).value_or(sizes.hidden);
      width != sizes.hidden) {
    fail(ErrorKind::kInvalidFile, "{}: {} is {}, but the embeddings in {} are {} wide", embedding.file(),
         embedding.path_of("size"), width, kMetadataFile, sizes.hidden);
  }
  const std::string_view name = table_name(files, embedding);
  EmbeddingTable table{.file = bundle_file(files.folder, name, embedding.file())};
  const std::string file = table.file.string();
  const std::optional<std::string_view> stated = embedding.string("datatype");
  Element& element = table.encoding.element;
  element = table_element(embedding.file(), &TableType::genie, stated.value_or("float32"));

  const auto content = map_file(table.file);
  std::string_view data = as_text(content->bytes());
  if (to_lower(name).ends_with(".npy")) {
    const NpyHeader header = take_npy_matrix_header(data, file);
    const Element own = table_element(file, &TableType::numpy, header.dtype);
    if (stated && own != element) {
      fail(ErrorKind::kInvalidFile, "{} holds {}, but {} in {} is {}", file, qairt::name(own),
           embedding.path_of("datatype"), kGenieFile, *stated);
    }
    element = own;
    if (header.rows != sizes.vocabulary || header.columns != sizes.hidden) {
      fail(ErrorKind::kInvalidFile, "{} has the shape [{}, {}], but {} calls for [{}, {}]", file, header.rows,
           header.columns, kMetadataFile, sizes.vocabulary, sizes.hidden);
    }
    table.offset = content->bytes().size() - data.size();
    if (table.offset % table.encoding.bytes() != 0)
      fail(ErrorKind::kInvalidFile, "{} has a header of {} bytes, which leaves its data unaligned", file,
           table.offset);
  }
  if (!table.encoding.has_real_values())
    table.encoding.quantization =
        read_scale_and_zero_point(embedding.section("quant-param"), "offset", -1, element);

  // A longer file is no safer: it has another type or shape than is stated.
  if (const uint64_t needed = uint64_t{sizes.vocabulary} * sizes.hidden * table.encoding.bytes();
      data.size() != needed) {
    fail(ErrorKind::kInvalidFile, "{} is {}: it has {} bytes of data, and [{}, {}] of {} takes {}", file,
         data.size() < needed ? "cut off" : "too long", data.size(), sizes.vocabulary, sizes.hidden,
         qairt::name(element), needed);
  }
  return table;
}

}  // namespace triga::qairt
