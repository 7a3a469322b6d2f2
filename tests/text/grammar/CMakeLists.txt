add_library(triga_grammar_walk STATIC walk.cpp)
target_link_libraries(triga_grammar_walk PUBLIC triga_grammar)
target_compile_options(triga_grammar_walk PRIVATE -O1) # the tests spend their time here
target_include_directories(triga_grammar_walk PUBLIC ${PROJECT_SOURCE_DIR}/tests)

triga_test(grammar USES triga_grammar_walk)

add_executable(grammar_probe grammar_probe.cpp)
target_link_libraries(grammar_probe PRIVATE triga_grammar_walk)

triga_fuzzer(schema USES triga_grammar_walk)
