add_executable(media_probe media_probe.cpp)
target_link_libraries(media_probe PRIVATE triga_media triga_platform)

triga_fuzzer(image USES triga_media triga_test_support)
triga_fuzzer(audio USES triga_media triga_test_support)
