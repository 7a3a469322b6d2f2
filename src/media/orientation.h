#pragma once

#include "media/file_bytes.h"
#include "media/image.h"

namespace triga {

// Turns and mirrors an image as its EXIF block says. Viewers ignore a block that is damaged, and so does
// this.
Image turn_upright(Image image, FileBytes exif);

}  // namespace triga
