find_package(benchmark REQUIRED)

add_executable(kernel_bench kernel_bench.cpp)
target_link_libraries(kernel_bench PRIVATE triga_engine triga_test_support benchmark::benchmark)
set_target_properties(kernel_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(grammar_bench grammar_bench.cpp)
target_link_libraries(grammar_bench PRIVATE triga_grammar)
set_target_properties(grammar_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(gpu_bench gpu_bench.cpp)
target_link_libraries(gpu_bench PRIVATE triga_plugins triga_graph fmt::fmt)
set_target_properties(gpu_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(gpu_bench plugins)

add_executable(bundle_bench bundle_bench.cpp)
target_link_libraries(bundle_bench PRIVATE triga_engine triga_tiny_model)
set_target_properties(bundle_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
