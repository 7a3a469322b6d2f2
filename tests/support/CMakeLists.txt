add_library(triga_test_support STATIC random_tensor.cpp temp_folder.cpp)
target_include_directories(triga_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(triga_test_support PUBLIC triga_base)
if(TRIGA_CONFORMANCE_ONLY)
  return()
endif()
target_link_libraries(triga_test_support PUBLIC GTest::gmock rapidcheck)

add_library(triga_fuzz_replay STATIC fuzz_replay.cpp)
target_link_libraries(triga_fuzz_replay PRIVATE triga_platform)

add_library(triga_new_count OBJECT new_count.cpp)
target_link_libraries(triga_new_count PRIVATE triga_test_support)
