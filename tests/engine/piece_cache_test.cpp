#include "engine/piece_cache.h"

#include <set>

#include <gtest/gtest.h>

#include "engine/sequence_media.h"

namespace triga::test {
namespace {

PieceRows rows_of_size(size_t floats) { return std::make_shared<const std::vector<float>>(floats); }

TEST(PieceCache, NeverGivesTwoKeysOneId) {
  PieceCache cache(0, false);
  const TokenId forgotten = cache.id_of("old");
  const TokenId used = cache.id_of("used");
  std::set<TokenId> ids = {forgotten, used};
  for (size_t i = 0; i < PieceCache::kMostKeys; ++i) {
    ASSERT_TRUE(ids.insert(cache.id_of(std::to_string(i))).second);
    ASSERT_EQ(cache.id_of("used"), used);
  }
  EXPECT_TRUE(ids.insert(cache.id_of("old")).second);
  EXPECT_LT(*ids.rbegin(), 0);
}

TEST(PieceCache, LetsTheLeastRecentlyUsedRowsGo) {
  PieceCache cache(20 * sizeof(float), /*keeps_newest=*/true);
  cache.keep("a", rows_of_size(10));
  cache.keep("b", rows_of_size(10));
  EXPECT_TRUE(cache.find("a"));
  cache.keep("c", rows_of_size(10));
  EXPECT_TRUE(cache.find("a") && cache.find("c") && !cache.find("b"));
  cache.keep("large", rows_of_size(99));
  EXPECT_TRUE(cache.find("large") && !cache.find("a") && !cache.find("c"));
}

TEST(SequenceMedia, LaysAPieceOnItsGrid) {
  const SequenceMedia media{.shift = 4, .piece = {10, 16}, .grid_width = 3};
  using Axes = std::array<uint32_t, 3>;
  EXPECT_EQ(media.position(9), (Axes{5, 5, 5}));
  EXPECT_EQ(media.position(10), (Axes{6, 6, 6}));
  EXPECT_EQ(media.position(15), (Axes{6, 7, 8}));
  EXPECT_EQ(media.position(16), (Axes{9, 9, 9}));
}

}  // namespace
}  // namespace triga::test
