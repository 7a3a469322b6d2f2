triga_test(hub USES triga_hub)

add_executable(resolve_model resolve_model.cpp)
target_link_libraries(resolve_model PRIVATE triga_hub)
