#pragma once

#include <string>

#include <gmock/gmock.h>

#include "triga/error.h"

namespace triga::test {

using ::testing::AllOf;
using ::testing::HasSubstr;

// The message of the Error that `action` must throw, with this kind.
//   EXPECT_THAT(refusal(ErrorKind::kInvalidFile, [&] { open(path); }), HasSubstr("cut off"));
template <class Action>
std::string refusal(ErrorKind kind, Action action) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), kind) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "no error was thrown";
  return {};
}

}  // namespace triga::test
