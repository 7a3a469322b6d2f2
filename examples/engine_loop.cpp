// Drives the engine by hand, as a server would: a request joins while another is being answered.
#include <iostream>
#include <map>
#include <string>

#include <triga/error.h>
#include <triga/llm_engine.h>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: engine_loop MODEL\n";
    return 2;
  }
  triga::LLMEngine engine(triga::EngineArgs{.options = {.model = argv[1], .max_tokens = 20}});
  std::map<triga::RequestId, std::string> answers;

  engine.add_request(triga::Prompt::chat({{"user", "Describe the sea."}}));
  for (int step = 0; engine.has_unfinished_requests(); ++step) {
    if (step == 1) engine.add_request(triga::Prompt::chat({{"user", "Name three colours."}}));
    for (const triga::CompletionDelta& delta : engine.step()) {
      answers[delta.request_id] += delta.text;
      if (delta.finish_reason) std::cout << delta.request_id << ": " << answers[delta.request_id] << '\n';
    }
  }
  if (engine.num_free_blocks() == engine.options().kv_num_blocks) std::cout << "every block is free\n";
} catch (const triga::Error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
