triga_layer(devices USES triga_graph triga_platform)
add_subdirectory(reference)
add_subdirectory(cpu)
