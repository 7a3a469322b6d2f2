// Has the model call a function, and answer from its result.
#include <iostream>
#include <vector>

#include <triga/llm.h>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: tool_call MODEL\n";
    return 2;
  }
  try {
    triga::LLM llm(argv[1]);
    const triga::SamplingParams params{.temperature = 0, .max_tokens = 500};
    triga::ChatOptions options{
        .tools =
            {{"weather", "Gives the weather in a town.",
              R"({"type": "object", "properties": {"town": {"enum": ["Oslo", "Lima"]}}, "required": ["town"]})"}},
        .tool_choice = "required",
        .parallel_tool_calls = false};
    std::vector<triga::ChatMessage> messages = {{"user", "Is it raining in Oslo?"}};

    const triga::CompletionOutput reply =
        llm.generate(triga::Prompt::chat(messages, options), params).outputs[0];
    messages.push_back({"assistant", reply.text, reply.reasoning, reply.tool_calls});
    for (const triga::ToolCall& call : reply.tool_calls) {
      std::cout << call.name << ' ' << call.arguments << '\n';
      messages.push_back({.role = "tool", .content = "Light rain, 9 degrees.", .tool_call_id = call.id});
    }

    options.tool_choice = "none";
    std::cout << llm.generate(triga::Prompt::chat(messages, options), params).outputs[0].text << '\n';
  } catch (const triga::Error& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
