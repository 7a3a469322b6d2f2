add_library(triga_media INTERFACE)
