#pragma once

#include "devices/qairt/ort/sessions.h"

namespace triga::qairt::ort {

// Runs a graph on zeros, and throws kInvalidFile if the names or the sizes of its tensors are not those of
// its spec. The sessions must log all that they do.
void try_graph(BinarySessions& sessions, const Binary& binary, size_t graph);

}  // namespace triga::qairt::ort
