triga_test(engine USES triga_diagnose triga_gguf_writer)
target_sources(engine_test PRIVATE tiny_model.cpp)

# A program of its own, as it replaces the allocator.
if(NOT TRIGA_SANITIZE)
  add_executable(allocation_test allocation_count.cpp tiny_model.cpp)
  target_link_libraries(allocation_test PRIVATE triga_engine triga_gguf_writer triga_test_support GTest::gtest_main)
  add_test(NAME engine.allocation COMMAND allocation_test)
endif()
