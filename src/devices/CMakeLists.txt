triga_layer(devices USES triga_graph triga_platform EXCLUDE plugins.cpp)
add_subdirectory(reference)
add_subdirectory(cpu)

# Apart, as a static program cannot load libraries.
if(NOT TRIGA_CONFORMANCE_ONLY)
  file(GLOB qairt_sources CONFIGURE_DEPENDS qairt/*.cpp)
  add_library(triga_plugins STATIC plugins.cpp ${qairt_sources})
  target_link_libraries(triga_plugins PUBLIC triga_devices)
  file(RELATIVE_PATH libraries_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  target_compile_definitions(triga_plugins PRIVATE TRIGA_VERSION="${PROJECT_VERSION}"
                                                   TRIGA_QAIRT_PLUGIN="${TRIGA_QAIRT_PLUGIN}"
                                                   TRIGA_LIBDIR_FROM_BINDIR="${libraries_from_programs}")
  add_subdirectory(gpu)
endif()

if(TRIGA_GGML_FOUND)
  add_subdirectory(ggml)
endif()
if(TRIGA_ONNXRUNTIME_FOUND)
  add_subdirectory(qairt/ort)
endif()
