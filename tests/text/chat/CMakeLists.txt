triga_test(chat USES triga_chat triga_gguf_writer)

add_executable(chat_probe chat_probe.cpp)
target_link_libraries(chat_probe PRIVATE triga_chat)
