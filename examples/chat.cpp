// Streams the answer to one question.
#include <iostream>

#include <triga/llm.h>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: chat MODEL QUESTION\n";
    return 2;
  }
  try {
    triga::LLM llm(argv[1]);
    llm.chat({{"user", argv[2]}}, {.temperature = 0, .max_tokens = 200},
             [](const triga::CompletionDelta& delta) { std::cout << delta.text << std::flush; });
    std::cout << '\n';
  } catch (const triga::Error& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
