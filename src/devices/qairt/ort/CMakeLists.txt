# The plug-in that runs context binaries. It exports its entry alone, so its copy of the lower layers stays its own.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(triga_qairt MODULE ${sources})
target_link_libraries(triga_qairt PRIVATE triga_devices)
target_include_directories(triga_qairt SYSTEM PRIVATE ${TRIGA_ONNXRUNTIME_HEADERS})
target_compile_definitions(triga_qairt PRIVATE ORT_API_MANUAL_INIT TRIGA_VERSION="${PROJECT_VERSION}")

if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  set(exports ${PROJECT_SOURCE_DIR}/cmake/plugin_exports.map)
  target_link_options(triga_qairt PRIVATE LINKER:--version-script=${exports})
  set_target_properties(triga_qairt PROPERTIES LINK_DEPENDS ${exports})
endif()
set_target_properties(triga_qairt PROPERTIES PREFIX lib LIBRARY_OUTPUT_DIRECTORY ${TRIGA_PLUGIN_BUILD_DIR})
install(TARGETS triga_qairt DESTINATION ${TRIGA_PLUGIN_INSTALL_DIR})
