// Continues several texts at once, with weights converted to 8 bits as they load.
#include <iostream>
#include <string>
#include <vector>

#include <triga/llm.h>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: batch MODEL\n";
    return 2;
  }
  triga::LLM llm(triga::LLMOptions{.model = argv[1], .max_tokens = 24, .weight_dtype = "q8_0"});

  const std::vector<std::string> prompts = {"Water boils at", "The longest river is", "A triangle has"};
  const std::vector<triga::RequestOutput> results =
      llm.generate(prompts, {.temperature = 0.7F, .seed = 1, .stop = {"."}});
  for (size_t i = 0; i < prompts.size(); ++i) std::cout << prompts[i] << results[i].outputs[0].text << '\n';

  std::cout << llm.last_generation_profile().decoding_speed << " tokens/s on "
            << results[0].ran_on.begin()->first << '\n';
} catch (const triga::Error& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
