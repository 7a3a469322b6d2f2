// The NPU that a bundle was built for, and how it asks to run there.
#pragma once

#include "base/qairt_graph.h"
#include "formats/qairt/bundle_files.h"

namespace triga::qairt {

HtpSettings read_htp_settings(const BundleFiles& files);

}  // namespace triga::qairt
