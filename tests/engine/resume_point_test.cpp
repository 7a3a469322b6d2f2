// Which prefixes a model with a window or with state can reuse, and at what cost in steps and memory.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "engine/step_scheduler.h"

namespace triga::test {
namespace {

using ::testing::ElementsAre;
using Tokens = std::vector<TokenId>;

constexpr TokenId kEndToken = 2;
constexpr TokenId kSaid = 9;
constexpr size_t kBlock = 10;
const CachePlan kState{.sizes = {.blocks = 2000, .slots = 100}, .resume_points = 3};
const CachePlan kWindow{.sizes = {.blocks = 2000, .window_blocks = 2000}, .window = 51, .resume_points = 3};

Tokens operator+(Tokens a, const Tokens& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Tokens message(size_t size, TokenId word) { return Tokens(size - 1, word) + Tokens{kEndToken}; }
Tokens opening() { return Tokens(5, 3); }

class Chats {
 public:
  explicit Chats(const CachePlan& plan)
      : scheduler_({.max_num_seqs = 4,
                    .block_size_tokens = kBlock,
                    .scheduler_config = {200},
                    .max_model_len = 20'000},
                   plan, {kEndToken}) {}

  const CacheLedger& ledger() const { return scheduler_.ledger(); }

  // Answers each with kSaid, `answer` times. Gives how many of its tokens were cached.
  std::vector<size_t> ask_together(const std::vector<Tokens>& prompts, size_t answer) {
    std::vector<size_t> cached;
    chunk_ends.clear();
    for (size_t id = 0; id < prompts.size(); ++id) scheduler_.add(id, prompts[id], answer);
    for (auto step = scheduler_.schedule(); !step.empty(); step = scheduler_.schedule()) {
      for (const ScheduledSequence& sequence : step) {
        const RequestId id = sequence.request_id;
        const size_t size = sequence.tokens.size();
        if (id == cached.size()) cached.push_back(sequence.cached);
        if (size <= prompts[id].size()) chunk_ends.push_back(size);
        moves += sequence.cached != 0 && sequence.state_from != sequence.state_to ? 1 : 0;
        if (sequence.outputs == 0) continue;
        scheduler_.append(id, kSaid);
        if (size + 1 == prompts[id].size() + answer) scheduler_.remove(id);
      }
    }
    return cached;
  }
  size_t ask(const Tokens& prompt, size_t answer = 1) { return ask_together({prompt}, answer)[0]; }

  std::vector<size_t> chunk_ends;  // of the last prompts
  size_t moves = 0;                // steps that wrote another slot than they read

 private:
  StepScheduler scheduler_;
};

class ResumePoints : public ::testing::TestWithParam<CachePlan> {};

TEST_P(ResumePoints, ANextTurnGoesOnFromTheReply) {
  Chats chats(GetParam());
  Tokens history;
  size_t computed = 0;
  for (TokenId turn = 10; turn < 30; ++turn) {
    history = history + message(123, turn) + opening();
    EXPECT_EQ(chats.ask(history, 80), computed / kBlock * kBlock);
    history = history + message(81, kSaid);
    computed = history.size() - 2;
  }
}

TEST_P(ResumePoints, ANextTurnThatRewritesTheReplyGoesOnFromTheLastMessage) {
  Chats chats(GetParam());
  Tokens history;
  size_t message_end = 0;
  for (TokenId turn = 10; turn < 30; ++turn) {
    history = history + message(127, turn);
    EXPECT_EQ(chats.ask(history + opening(), 200), message_end / kBlock * kBlock);
    message_end = history.size();
    history = history + message(16, 8);
  }
}

TEST_P(ResumePoints, ChatsShareASystemPrompt) {
  Chats chats(GetParam());
  const auto chat = [](TokenId word) { return message(333, 4) + message(150, word) + opening(); };
  EXPECT_THAT(chats.ask_together({chat(10), chat(11), chat(12)}, 20), ElementsAre(0, 330, 330));
}

TEST_P(ResumePoints, APrefixThatEndsNoMessageIsSharedOnceTwoPromptsHaveLeftIt) {
  Chats chats(GetParam());
  const auto text = [](TokenId word) { return Tokens(155, 4) + Tokens(150, word); };
  EXPECT_EQ(chats.ask(text(10)), 0);
  EXPECT_EQ(chats.ask(text(11)), 0);  // its blocks are there, but not its state or its window
  EXPECT_EQ(chats.ask(text(12)), 150);
}

TEST_P(ResumePoints, AnswersToOnePromptReadItOnce) {
  Chats chats(GetParam());
  const std::vector<Tokens> prompts(6, Tokens(450, 4));
  EXPECT_THAT(chats.ask_together(prompts, 100), ElementsAre(0, 440, 440, 440, 440, 440));
}

INSTANTIATE_TEST_SUITE_P(Cache, ResumePoints, ::testing::Values(kState, kWindow),
                         [](const auto& kind) { return kind.param.window != 0 ? "Window" : "State"; });

TEST(Snapshots, CutAShortPromptOnceAtMostAndALongOneAfterItsSystemPromptToo) {
  Chats chats(kState);
  chats.ask(message(4, 4) + opening());
  EXPECT_THAT(chats.chunk_ends, ElementsAre(9));
  chats.ask(message(15, 5) + message(12, 6) + message(11, 7) + opening());
  EXPECT_THAT(chats.chunk_ends, ElementsAre(30, 43));
  chats.ask(message(255, 10) + message(31, 6) + message(31, 7) + opening());
  EXPECT_THAT(chats.chunk_ends, ElementsAre(200, 250, 310, 322));
}

TEST(Snapshots, DecodeLeavesItsSlotOnlyAtTheEndOfABlockAndTouchesTwo) {
  Chats chats(kState);
  chats.ask({4}, 1000);
  EXPECT_EQ(chats.moves, 99);
  EXPECT_EQ(chats.ledger().slots().touched_items(), 2);
}

TEST(Snapshots, AreBoundedAndTheLeastRecentlyUsedGoes) {
  Chats chats(kState);
  const Tokens favourite(25, 4);
  chats.ask(favourite);
  for (TokenId word = 10; word < 60; ++word) {
    chats.ask(Tokens(25, word));
    EXPECT_EQ(chats.ask(favourite), 20);
  }
  EXPECT_EQ(chats.ask(Tokens(25, 10)), 0);
  EXPECT_LE(chats.ledger().slots().touched_items(), kState.resume_points + 2);
}

TEST(Windows, ALongSequenceTouchesOnlyItsWindowAndAStep) {
  Chats chats(kWindow);
  chats.ask(Tokens(10'000, 4), 5000);
  EXPECT_EQ(chats.ledger().blocks().touched_blocks(), 1500);
  EXPECT_EQ(chats.ledger().windows().touched_items(), (50 + 200) / kBlock);
}

}  // namespace
}  // namespace triga::test
