// Where the libraries of Qualcomm's runtime are. Nothing is loaded here.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace triga::qairt {

// The paths are absolute.
struct RuntimeFiles {
  std::string origin;  // for messages: the source, and the path as given
  std::filesystem::path htp;
  std::filesystem::path system;                     // beside it
  std::vector<std::filesystem::path> skel_folders;  // of the libraries that run on the DSP

  std::filesystem::path onnxruntime;
  std::filesystem::path provider;
  // Unless this is empty, one of those two was not found. It is reported after what is wrong with `htp`.
  std::string why_incomplete;
};

// The runtime of this process: the first complete one that was found, or else that of runtime_path(), of
// TRIGA_QAIRT_LIB or of the installation. `store` is the folder of the model store. Throws kNotFound.
RuntimeFiles choose_runtime(const std::filesystem::path& store);

// Whether one is named, or installed. It chooses nothing.
bool is_runtime_set_up(const std::filesystem::path& store);

}  // namespace triga::qairt
