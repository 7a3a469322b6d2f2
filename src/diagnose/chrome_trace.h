#pragma once

#include <ostream>
#include <span>

#include "diagnose/phase_profile.h"

namespace triga {

// The phases and their timelines in the Trace Event format, which Perfetto and chrome://tracing open.
void write_chrome_trace(std::ostream& out, std::span<const PhaseProfile> phases);

}  // namespace triga
