#include "server/form_data.h"

#include <string>
#include <utility>
#include <vector>

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "server/api_error.h"
#include "server/api_request.h"
#include "server/limits.h"

namespace triga::server {
namespace {

constexpr std::string_view kFormType = "multipart/form-data; boundary=b";

std::string form_part(std::string_view name, std::string_view value) {
  return fmt::format("--b\r\nContent-Disposition: form-data; name=\"{}\"\r\n\r\n{}\r\n", name, value);
}

std::string form_refusal(std::string_view type, const std::string& body) {
  try {
    read_form(type, body);
  } catch (const ApiError& error) {
    return error.what();
  }
  return "it was taken";
}

// Of the pieces that a parser could take for structure.
std::string any_form_text(const std::vector<std::string>& pieces) {
  std::string text;
  for (const std::string& piece : *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(pieces)))
    text += piece;
  return text;
}

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) result += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return result + '"';
}

RC_GTEST_PROP(ReadForm, GivesBackWhatWasWritten, (bool has_preamble, bool is_padded, bool has_epilogue)) {
  const std::string boundary =
      *rc::gen::element<std::string>("b", "----x'()+_,./:=? y", std::string(70, '7'));
  const std::string marker = "--" + boundary;
  const std::vector<std::string> in_names = {"a", "[]", ";", "=", "\"", "\\", " ", "é", "name=", ":"};
  const std::vector<std::string> in_values = {"\r",
                                              "\n",
                                              "\r\n\r\n",
                                              "--",
                                              {'\0'},
                                              "\xff",
                                              "x" + marker + "\r\n",
                                              "\r\n" + marker + "x",
                                              "\r\n" + marker + "-x",
                                              "x\n" + marker + "--"};
  std::vector<std::string> values(*rc::gen::inRange<size_t>(0, 5));
  std::vector<FormField> fields;
  std::string body = has_preamble ? "preamble\r\n" : "";
  for (std::string& value : values) {
    value = any_form_text(in_values);
    const FormField& field =
        fields.emplace_back(FormField{any_form_text(in_names), any_form_text(in_names), value});
    body += fmt::format(
        "{}{}\r\ncontent-type: a/b\r\nCONTENT-disposition: Form-Data; filename={}; Name={}\r\n\r\n{}\r\n",
        marker, is_padded ? " \t" : "", in_quotes(field.file_name), in_quotes(field.name), value);
  }
  body += marker + (has_epilogue ? "--\r\nepilogue" : "--");
  RC_ASSERT(read_form("Multipart/Form-Data; charset=utf-8; boundary=" + in_quotes(boundary), body) == fields);
}

RC_GTEST_PROP(ReadForm, DamageIsRefusedOrGivesFieldsWithinTheBody, ()) {
  std::string body =
      form_part("file", "RIFF") + form_part("temperature", "0.5") + form_part("x[]", "") + "--b--";
  for (int i = *rc::gen::inRange(1, 5); i > 0; --i) {
    const size_t at = *rc::gen::resize(100, rc::gen::inRange<size_t>(0, body.size()));
    body.replace(at, *rc::gen::inRange<size_t>(0, 4),
                 *rc::gen::element<std::string>("", "\r\n", "--b", "\r\n--b\r\n", "\"", "\\", ";", "=", ":"));
  }
  try {
    for (const FormField& field : read_form(kFormType, body))
      RC_ASSERT(field.value.data() >= body.data() &&
                field.value.data() + field.value.size() <= body.data() + body.size());
    RC_ASSERT(read_request(Task::kTranscription, body, kFormType).prompts.size() == 1U);
  } catch (const ApiError& error) {
    RC_ASSERT(error.status() == 400);
  }
}

TEST(ReadForm, EveryCutBodyIsRefused) {
  const std::string body = form_part("a", "1") + form_part("file", "RIFF") + "--b--";
  EXPECT_EQ(read_form(kFormType, body).size(), 2U);
  for (size_t size = 0; size < body.size(); ++size)
    EXPECT_THROW(read_form(kFormType, body.substr(0, size)), ApiError);
}

TEST(ReadForm, TakesBareNamesAndAWindowsPath) {
  const std::string body =
      "--b\r\nContent-Disposition: form-data; name=file; filename=\"C:\\a.wav\"; "
      "filename*=utf-8''a.wav\r\n\r\n1\r\n--b--";
  EXPECT_EQ(read_form(kFormType, body), (std::vector<FormField>{{"file", "C:\\a.wav", "1"}}));
}

TEST(ReadForm, SaysWhatIsWrong) {
  const auto with_header = [](const std::string& header) {
    return "--b\r\n" + header + "\r\n\r\n1\r\n--b--";
  };
  std::string many;
  for (size_t i = 0; i < kMaxFormFields; ++i) many += form_part("a", "1");
  const std::vector<std::pair<std::string, std::string_view>> cases = {
      {form_refusal("application/json", "{}"), "application/json"},
      {form_refusal("", ""), "missing"},
      {form_refusal("multipart/form-data", "--\r\n"), "needs a boundary"},
      {form_refusal(kFormType, "--c--"), "lacks the boundary"},
      {form_refusal(kFormType, with_header("Content-Type: a/b")), "Content-Disposition"},
      {form_refusal(kFormType, with_header("Content-Disposition: form-data; name=\"a")), "not closed"},
      {form_refusal(kFormType, with_header("Content-Transfer-Encoding: base64")), "base64"},
      {form_refusal(kFormType, with_header("X: " + std::string(kMaxFormHeaderBytes, 'a'))), "8 KiB"},
      {form_refusal(kFormType, many + "--b--"), "it was taken"},
      {form_refusal(kFormType, many + form_part("a", "1") + "--b--"), "256 fields"},
  };
  for (const auto& [message, part] : cases) EXPECT_NE(message.find(part), std::string::npos) << message;
}

TEST(ReadRequest, GivesAFormsFieldsTheirTypes) {
  const std::string body = form_part("model", "7") + form_part("prompt", "True") +
                           form_part("stream", "True") + form_part("language", "") + form_part("seed", "5") +
                           form_part("file", "RIFF") + "--b--";
  const ApiRequest request = read_request(Task::kTranslation, body, kFormType);
  const auto& speech = std::get<Speech>(request.prompts.at(0));
  EXPECT_EQ(request.model, "7");
  EXPECT_EQ(speech.options.prompt, "True");
  EXPECT_TRUE(request.reply.stream && speech.options.translate && speech.options.language.empty());
  EXPECT_EQ(request.params.seed, 5U);
  EXPECT_EQ(speech.audio.storage->bytes().size(), 4U);
}

}  // namespace
}  // namespace triga::server
