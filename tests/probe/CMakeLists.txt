triga_test(probe USES triga_placement)
add_dependencies(probe_test triga_probe)
target_compile_definitions(probe_test PRIVATE TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
