#pragma once

// Marks what the shared library exports. Everything else in it is hidden.
#define TRIGA_API __attribute__((visibility("default")))
// For the private class of an exported one, which would otherwise be exported with it.
#define TRIGA_HIDDEN __attribute__((visibility("hidden")))
