find_package(CLI11 REQUIRED)

add_library(triga_installation STATIC installation.cpp)
target_link_libraries(triga_installation PUBLIC triga_platform)
file(RELATIVE_PATH kind_file ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/triga/package)
target_compile_definitions(triga_installation PRIVATE TRIGA_VERSION="${PROJECT_VERSION}"
  TRIGA_PLATFORM="${TRIGA_PLATFORM}" TRIGA_UPDATE_INDEX="${TRIGA_UPDATE_INDEX}" TRIGA_PACKAGE_KIND_FILE="${kind_file}")

# All else that the program links.
add_library(triga_cli_libraries INTERFACE)
target_link_libraries(triga_cli_libraries INTERFACE triga_capi triga_diagnose triga_server CLI11::CLI11)
if(NOT WIN32 AND NOT ANDROID)
  pkg_check_modules(libedit REQUIRED IMPORTED_TARGET GLOBAL libedit)
  target_link_libraries(triga_cli_libraries INTERFACE PkgConfig::libedit)
endif()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources installation.cpp)
if(TRIGA_SERVER)
  list(REMOVE_ITEM sources serve_refusal.cpp)
else()
  list(REMOVE_ITEM sources serve_command.cpp)
endif()
if(TARGET PkgConfig::libedit)
  list(REMOVE_ITEM sources line_editor_plain.cpp)
else()
  list(REMOVE_ITEM sources line_editor.cpp)
endif()

add_executable(triga_cli ${sources})
target_link_libraries(triga_cli PRIVATE triga_installation triga_cli_libraries)
set_target_properties(triga_cli PROPERTIES OUTPUT_NAME triga RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_DEFINITIONS TRIGA_VERSION="${PROJECT_VERSION}"
                                                     COMPILE_OPTIONS -O1)
add_dependencies(triga_cli triga_probe)

foreach(shell bash zsh fish)
  file(READ shells/triga.${shell} ${shell}_script)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS shells/triga.${shell})
endforeach()
configure_file(shell_scripts.h.in shell_scripts.h @ONLY)
set_source_files_properties(completion.cpp PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/src)
