add_library(triga_tiny_model STATIC sketched_bundle.cpp tiny_model.cpp tiny_policy.cpp)
target_link_libraries(triga_tiny_model PUBLIC triga_formats triga_gguf_writer triga_test_support triga_platform)
target_compile_definitions(triga_tiny_model PRIVATE TRIGA_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

triga_test(engine USES triga_diagnose triga_tiny_model)
target_sources(engine_test PRIVATE counting_npu.cpp)

# A program of its own, as it replaces the allocator.
if(NOT TRIGA_SANITIZE)
  add_executable(allocation_test allocation_count.cpp)
  target_link_libraries(allocation_test PRIVATE triga_engine triga_tiny_model GTest::gtest_main)
  add_test(NAME engine.allocation COMMAND allocation_test)
endif()
