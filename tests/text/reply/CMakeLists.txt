triga_test(reply USES triga_reply triga_new_count)
target_sources(reply_test PRIVATE model.cpp)
triga_fuzzer(reply USES triga_reply)
target_include_directories(reply_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/tests)
