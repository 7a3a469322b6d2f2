#pragma once

#include <cstdint>
#include <vector>

#include "engine/step_runner.h"

namespace triga {

std::vector<TokenId> random_token_ids(size_t count, size_t vocab_size, uint64_t seed);

// Throws unless the cache of `args`, which is completed, lets this many sequences run at once.
void check_room_for(const EngineArgs& args, size_t sequences);

// Sequences of max_model_len random ids. It drives the runner by hand, so that what follows their first
// `depth` tokens can be fed again. Once a window has slid on, the keys that it then sees are other random
// ones. With a speech model each starts with the encoder's sample for its memory, which counts as no tokens.
class RandomSequences {
 public:
  // `args` is completed, with KV blocks for all of the sequences.
  RandomSequences(const EngineArgs& args, size_t sequences, size_t depth);

  // Tokens [begin, end) of every sequence, in as few steps as the budget allows, with logits for the last.
  // They start at 0, at the depth or where the last ended, and lie on one side of the depth.
  // A device that can draws the likeliest token from them, as in generation, and they do not leave it.
  void feed(size_t begin, size_t end);

 private:
  struct Window {
    std::vector<uint32_t> blocks;
    size_t begin = 0;  // it holds the entries [begin, end)
    size_t end = 0;
  };

  // Makes it hold just the blocks that tokens [begin, end) see.
  void slide(Window& window, size_t begin, size_t end);
  void run_step();
  void write_memory(MediaEncoder& encoder);

  std::unique_ptr<StepRunner> runner_;
  size_t step_tokens_;
  size_t length_;
  size_t memory_slots_;
  size_t blocks_each_;
  size_t sequences_;
  size_t depth_;
  size_t block_tokens_;
  size_t blocks_behind_;
  std::vector<TokenId> tokens_;   // [sequences, length]
  std::vector<uint32_t> blocks_;  // [sequences, blocks_each]
  std::vector<SequenceMedia> no_media_;
  std::vector<Window> windows_;  // by sequence; without blocks if the cache has no window
  std::vector<uint32_t> free_window_blocks_;
  std::vector<ScheduledSequence> step_;
  std::vector<Draw> draws_;
};

}  // namespace triga
