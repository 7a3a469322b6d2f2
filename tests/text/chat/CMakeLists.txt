add_executable(chat_probe chat_probe.cpp)
target_link_libraries(chat_probe PRIVATE triga_chat)
