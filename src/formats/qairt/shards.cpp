#include "formats/qairt/shards.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/quote_list.h"
#include "formats/limits.h"
#include "formats/qairt/graph_names.h"
#include "formats/qairt/shard_chain.h"

namespace triga::qairt {
namespace {

// What Qualcomm's exporter compiles unless it is told otherwise.
constexpr size_t kUsualPrefillRows = 128;

using FileNames = std::vector<std::string_view>;
using SizeSet = std::set<std::pair<size_t, size_t>>;  // rows and context

FileNames read_shard_names(const JsonSection& dialog) {
  const JsonSection binary = dialog.section("engine").section("model").section("binary");
  FileNames names = binary.strings("ctx-bins").value_or(FileNames());
  checked_size(dialog.file(), "the number of shards in " + binary.path_of("ctx-bins"), std::ssize(names),
               kMaxBundleShards);
  for (size_t at = 0; at < names.size(); ++at) {
    if (std::ranges::count(names, names[at]) != 1)
      fail(ErrorKind::kInvalidFile, "{}: ctx-bins lists {} twice", dialog.file(), quote(names[at]));
    const std::optional<ShardPlace> place = parse_shard_file_name(names[at]);
    if (place && *place != ShardPlace{at + 1, names.size()}) {
      fail(ErrorKind::kInvalidFile, "{}: ctx-bins lists {} as shard {} of {}", dialog.file(),
           quote(names[at]), at + 1, names.size());
    }
  }
  return names;
}

bool is_file_key(std::string_view key, const FileNames& names) {
  return key.ends_with(".bin") || std::ranges::count(names, key) != 0;
}

// Whether the entry stands for several graphs of its shard, of which it shows one.
bool is_sample_key(std::string_view key, const FileNames& names) {
  const std::optional<GraphName> name = parse_graph_name(key);
  return is_file_key(key, names) || (name && !name->size);
}

void check_keys(const BundleFiles& files, std::span<const std::string_view> keys, const FileNames& names) {
  const std::string& file = files.metadata.file();
  for (const std::string_view key : keys) {
    if (is_file_key(key, names) && std::ranges::count(names, key) == 0) {
      fail(ErrorKind::kInvalidFile, "{} describes {}, which ctx-bins in {} does not list", file, quote(key),
           kGenieFile);
    }
    if (is_sample_key(key, names) != is_sample_key(keys.front(), names)) {
      fail(ErrorKind::kInvalidFile, "{}: model_files mixes shards and graphs, in {} and {}", file,
           quote(keys.front()), quote(key));
    }
  }
  if (!is_file_key(keys.front(), names)) return;
  for (const std::string_view name : names) {
    if (std::ranges::count(keys, name) == 0)
      fail(ErrorKind::kInvalidFile, "{} does not describe {}, which {} lists", file, quote(name), kGenieFile);
  }
}

// Holds a graph's key to what its tensors show. A graph without a mask gets its context from it.
void apply_key(DecoderGraph& graph, ShardPlace place, const FileNames& names) {
  const std::string& key = graph.graph.name;
  if (is_file_key(key, names) && key != names[place.number - 1]) {
    fail(ErrorKind::kInvalidFile, "{}: its tensors are those of shard {}, which ctx-bins in {} says is {}",
         graph.where, place.number, kGenieFile, quote(names[place.number - 1]));
  }
  const std::optional<GraphName> name = parse_graph_name(key);
  if (!name) return;
  if (name->place != place) {
    fail(ErrorKind::kInvalidFile, "{}: its tensors are those of shard {} of {}, unlike its name", graph.where,
         place.number, place.total);
  }
  if (!name->size) return;
  if (graph.size.context == 0 && name->size->context > graph.size.rows)
    graph.size.context = name->size->context;
  if (*name->size != graph.size) {
    fail(ErrorKind::kInvalidFile, "{}: its shapes are for {} tokens in a context of {}, unlike its name",
         graph.where, graph.size.rows, graph.size.context);
  }
}

SizeSet shown_sizes(const std::vector<ShardGraphs>& shards) {
  SizeSet sizes;
  for (const ShardGraphs& shard : shards) {
    for (const DecoderGraph& graph : shard) {
      if (graph.size.context != 0) sizes.emplace(graph.size.rows, graph.size.context);
    }
  }
  return sizes;
}

// Samples show only some of them, so the others must be stated. A list of all graphs must match what is.
std::set<size_t> read_contexts(const BundleFiles& files, const SizeSet& shown, bool are_samples) {
  std::set<size_t> contexts;
  for (const auto& [rows, context] : shown) contexts.insert(context);

  const JsonSection genie = files.metadata.section("genie");
  const std::string key = genie.path_of("context_lengths");
  std::set<size_t> stated;
  for (const int64_t length : genie.integers("context_lengths"))
    stated.insert(checked_size(genie.file(), "a length in " + key, length, kMaxGraphContext));
  for (const size_t context : contexts) {
    if (!stated.empty() && !stated.contains(context))
      fail(ErrorKind::kInvalidFile, "{}: a graph has a context of {}, which {} lacks", genie.file(), context,
           key);
  }
  for (const size_t context : stated) {
    if (contexts.insert(context).second && !are_samples)
      fail(ErrorKind::kInvalidFile, "{}: {} has {}, but no graph has that context", genie.file(), key,
           context);
  }

  const JsonSection own = files.dialog.section("context");
  if (const size_t longest = own.size("size", kMaxGraphContext).value_or(0); longest > *contexts.rbegin()) {
    if (!are_samples || !stated.empty()) {
      fail(ErrorKind::kInvalidFile, "{}: {} is {}, but the longest context in {} is {}", own.file(),
           own.path_of("size"), longest, kMetadataFile, *contexts.rbegin());
    }
    contexts.insert(longest);
  }
  return contexts;
}

// The exporter compiles a decode graph and a prefill graph for each context, and states the size of the
// latter only if a sample happens to be one.
SizeSet sizes_from_samples(const std::vector<ShardGraphs>& shards, const std::set<size_t>& contexts) {
  const DecoderGraph* prefill = nullptr;
  for (const ShardGraphs& shard : shards) {
    for (const DecoderGraph& graph : shard) {
      if (graph.size.rows == 1) continue;
      if (prefill != nullptr && prefill->size.rows != graph.size.rows) {
        fail(ErrorKind::kInvalidFile, "{}: it takes {} tokens, but {} takes {}", graph.where, graph.size.rows,
             quote(prefill->graph.name), prefill->size.rows);
      }
      prefill = &graph;
    }
  }
  if (prefill == nullptr)
    log_debug("{} shows no prefill graph; assuming that they take {} tokens", kMetadataFile,
              kUsualPrefillRows);
  SizeSet sizes;
  for (const size_t rows : {size_t{1}, prefill != nullptr ? prefill->size.rows : kUsualPrefillRows}) {
    for (const size_t context : contexts) {
      if (context > rows) sizes.emplace(rows, context);
    }
  }
  return sizes;
}

// One that has no context serves them all.
const DecoderGraph* graph_of_size(const ShardGraphs& shard, GraphSize size) {
  auto found = std::ranges::find(shard, size, &DecoderGraph::size);
  if (found == shard.end()) found = std::ranges::find(shard, GraphSize{size.rows, 0}, &DecoderGraph::size);
  return found == shard.end() ? nullptr : &*found;
}

std::vector<GraphSpec> listed_graphs(std::string_view file, std::string_view shard_name,
                                     const ShardGraphs& shard, std::span<const GraphSize> sizes) {
  for (const DecoderGraph& graph : shard) {
    const DecoderGraph* first = graph_of_size(shard, graph.size);
    if (graph.size.context != 0 && first != &graph)
      fail(ErrorKind::kInvalidFile, "{}: it has the same shapes as {}", graph.where,
           quote(first->graph.name));
    if (std::ranges::count(sizes, graph.size.rows, &GraphSize::rows) == 0)
      fail(ErrorKind::kInvalidFile, "{}: it takes {} tokens, and no other shard does", graph.where,
           graph.size.rows);
  }
  std::vector<GraphSpec> graphs;
  for (const GraphSize size : sizes) {
    const DecoderGraph* graph = graph_of_size(shard, size);
    if (graph == nullptr) {
      fail(ErrorKind::kInvalidFile,
           "{}: {} has no graph for {} tokens in a context of {}, as another shard has", file,
           quote(shard_name), size.rows, size.context);
    }
    graphs.push_back(graph->graph);
  }
  return graphs;
}

const DecoderGraph& sample_for(const ShardGraphs& shard, GraphSize size) {
  return *std::ranges::max_element(
      shard, {}, [size](const DecoderGraph& graph) { return graph.size.rows == size.rows; });
}

}  // namespace

DecoderSizes read_text_shards(const BundleFiles& files, std::span<const std::string_view> keys,
                              bool has_encoder, Bundle& bundle) {
  const std::string& file = files.metadata.file();
  const FileNames names = read_shard_names(files.dialog);
  for (const std::string_view name : names)
    bundle.shards.push_back({.file = bundle_file(files.folder, name, files.dialog.file())});
  if (keys.empty()) fail(ErrorKind::kInvalidFile, "{}: model_files has no graph of a text model", file);
  check_keys(files, keys, names);

  DecoderSizes sizes;
  std::vector<DecoderGraph> graphs;
  for (const std::string_view key : keys)
    graphs.push_back(read_decoder_graph(read_graph_entry(files.metadata.section("model_files"), key), sizes));
  std::vector<ShardGraphs> shards = chain_shards(file, std::move(graphs));
  if (shards.size() != names.size()) {
    fail(ErrorKind::kInvalidFile, "{} has the graphs of {} shards, but ctx-bins in {} lists {}: {}", file,
         shards.size(), kGenieFile, names.size(), quote_list(names, 8));
  }
  for (size_t at = 0; at < shards.size(); ++at) {
    for (DecoderGraph& graph : shards[at]) apply_key(graph, {at + 1, shards.size()}, names);
  }

  const bool are_samples = is_sample_key(keys.front(), names);
  SizeSet all = shown_sizes(shards);
  const std::set<size_t> contexts = read_contexts(files, all, are_samples);
  if (are_samples) all = sizes_from_samples(shards, contexts);
  checked_size(file, "the number of graphs in a shard", std::ssize(all), kMaxGraphSizes);
  for (const auto& [rows, context] : all) bundle.sizes.push_back({rows, context});

  for (size_t at = 0; at < shards.size(); ++at) {
    std::vector<GraphSpec>& own = bundle.shards[at].graphs;
    if (!are_samples) {
      own = listed_graphs(file, names[at], shards[at], bundle.sizes);
      continue;
    }
    for (const GraphSize size : bundle.sizes) {
      own.push_back(resized_graph(sample_for(shards[at], size), sizes, size));
      // The exporters of vision models leave the phase out.
      own.back().name = spell_graph_name(size, {at + 1, shards.size()}, /*with_phase=*/!has_encoder);
    }
  }
  return sizes;
}

}  // namespace triga::qairt
