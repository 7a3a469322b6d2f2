// libsndfile reads what it can of a file that is cut off, or that holds several streams, and says nothing.
// These refuse such files, from their structure alone.
#pragma once

#include <cstddef>
#include <optional>

#include "media/file_bytes.h"
#include "media/media_file.h"

namespace triga {

// A program that writes to a pipe cannot go back to state the size of the samples, which then run to the end
// of the file. For such a file, this gives the offset of the 32 bits that stand in for that size.
std::optional<size_t> check_wav_chunks(const MediaFile& file, FileBytes bytes);

void check_ogg_pages(const MediaFile& file, FileBytes bytes);

}  // namespace triga
