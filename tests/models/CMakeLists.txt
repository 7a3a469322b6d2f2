triga_test(models USES triga_models triga_new_count)

add_executable(layer_probe layer_probe.cpp)
target_link_libraries(layer_probe PRIVATE triga_diagnose)

add_executable(speech_probe speech_probe.cpp)
target_link_libraries(speech_probe PRIVATE triga_engine)

add_executable(bundle_vision_probe bundle_vision_probe.cpp)
target_link_libraries(bundle_vision_probe PRIVATE triga_engine)
