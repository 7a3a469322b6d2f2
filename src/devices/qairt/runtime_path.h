// Which of Qualcomm's runtimes this process uses. There is one, for good. Any thread may call these.
#pragma once

#include <string>

namespace triga::qairt {

// An SDK's root or a flat folder, which wins over TRIGA_QAIRT_LIB and the installed runtime. An empty path
// restores those. It is not looked at until a bundle loads. Gives false, and changes nothing, once the choice
// is locked.
[[nodiscard]] bool set_runtime_path(std::string path);

// Loading the runtime does this too.
void lock_runtime_path();

// What set_runtime_path was last given.
std::string runtime_path();

}  // namespace triga::qairt
