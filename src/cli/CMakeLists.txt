find_package(CLI11 REQUIRED)
pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(triga_cli ${sources})
target_link_libraries(triga_cli PRIVATE triga_diagnose triga_server CLI11::CLI11 PkgConfig::libedit)
set_target_properties(triga_cli PROPERTIES OUTPUT_NAME triga RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_DEFINITIONS TRIGA_VERSION="${PROJECT_VERSION}"
                                                     COMPILE_OPTIONS -O1)
add_dependencies(triga_cli triga_probe)
