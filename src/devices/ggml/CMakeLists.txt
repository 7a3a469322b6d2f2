# The plug-in libtriga-ggml.so. It exports its entry alone, so its copy of the lower layers stays its own.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(triga_ggml MODULE ${sources})
target_link_libraries(triga_ggml PRIVATE triga_devices triga::ggml_base)
set_source_files_properties(plugin.cpp PROPERTIES COMPILE_DEFINITIONS TRIGA_VERSION="${PROJECT_VERSION}")
set_source_files_properties(backend_libraries.cpp PROPERTIES COMPILE_DEFINITIONS
  "TRIGA_GGML_VERSION=\"${TRIGA_GGML_VERSION}\";TRIGA_GGML_API_VERSION=${TRIGA_GGML_API_VERSION}")

set(exports ${PROJECT_SOURCE_DIR}/cmake/plugin_exports.map)
target_link_options(triga_ggml PRIVATE LINKER:--version-script=${exports})
set_target_properties(triga_ggml PROPERTIES OUTPUT_NAME triga-ggml LINK_DEPENDS ${exports}
                                            LIBRARY_OUTPUT_DIRECTORY ${TRIGA_PLUGIN_BUILD_DIR} INSTALL_RPATH $ORIGIN)
