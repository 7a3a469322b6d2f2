add_library(triga_gguf_writer STATIC gguf_writer.cpp)
target_include_directories(triga_gguf_writer PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(triga_gguf_writer PUBLIC triga_formats)

triga_test(formats USES triga_gguf_writer triga_graph)

add_executable(checkpoint_probe checkpoint_probe.cpp)
target_link_libraries(checkpoint_probe PRIVATE triga_formats)

add_executable(bundle_reader_probe bundle_reader_probe.cpp)
target_link_libraries(bundle_reader_probe PRIVATE triga_formats)

add_executable(policy_probe policy_probe.cpp)
target_link_libraries(policy_probe PRIVATE triga_formats)

triga_fuzzer(gguf USES triga_gguf_writer)
triga_fuzzer(safetensors USES triga_gguf_writer triga_test_support)
