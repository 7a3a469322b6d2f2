add_library(triga_gguf_writer STATIC gguf_writer.cpp)
target_include_directories(triga_gguf_writer PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(triga_gguf_writer PUBLIC triga_formats)
