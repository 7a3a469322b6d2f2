// Renders chats for the Python tests: a line of JSON in, a line of JSON out.
//   {"folder": ..., "template": optional source, "request": {...}, "add_generation_prompt": optional}
//   {"text": ..., "literal": [[begin, end], ...]} or {"error": ..., "unsupported": bool}
#include <iostream>
#include <string>

#include <nlohmann/json.hpp>

#include "text/chat/chat_template.h"

namespace triga {
namespace {

Json answer(const Json& job) {
  std::optional<std::string> source;
  if (job.contains("template")) source = job.at("template").get<std::string>();
  try {
    const auto chat = ChatTemplate::from_folder(job.at("folder").get<std::string>(), source);
    if (!chat) return {{"error", "no template"}, {"unsupported", false}};
    const RenderedChat rendered = chat->render(job.at("request"), job.value("add_generation_prompt", true));
    Json literal = Json::array();
    for (const ByteRange& range : rendered.literal) literal.push_back({range.begin, range.end});
    return {{"text", rendered.text}, {"literal", literal}};
  } catch (const Error& error) {
    return {{"error", error.what()}, {"unsupported", error.kind() == ErrorKind::kUnsupported}};
  }
}

}  // namespace
}  // namespace triga

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << triga::dump_json(triga::answer(triga::parse_json(line, "the job"))) << '\n' << std::flush;
  }
  return 0;
}
