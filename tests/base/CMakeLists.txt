triga_test(base USES triga_json)

add_executable(quantize_probe quantize_probe.cpp)
target_link_libraries(quantize_probe PRIVATE triga_platform)
