cmake_minimum_required(VERSION 3.25)
project(triga VERSION 0.1.0 DESCRIPTION "Runs language models on the device in front of you" LANGUAGES CXX)

option(TRIGA_BUILD_TESTS "Build the tests, the examples and the kernel benchmarks" OFF)
option(TRIGA_WERROR "Treat compiler warnings as errors" OFF)
option(TRIGA_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(TRIGA_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(TRIGA_FUZZ "Link the fuzz targets with libFuzzer (needs clang)" OFF)
option(TRIGA_CONFORMANCE_ONLY "Build only the devices and their conformance suite, as one static program" OFF)

include(GNUInstallDirs)
include(cmake/toolchain.cmake)
include(cmake/layer.cmake)

find_package(Threads REQUIRED)

if(TRIGA_CONFORMANCE_ONLY)
  include(cmake/standalone.cmake)
  foreach(layer base platform graph devices)
    add_subdirectory(src/${layer})
  endforeach()
  enable_testing()
  add_subdirectory(tests)
  return()
endif()

find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
include(cmake/ggml.cmake)

# Plug-ins and helper programs, in a build and in an installation.
set(TRIGA_PLUGIN_BUILD_DIR ${PROJECT_BINARY_DIR}/lib/triga)
set(TRIGA_PLUGIN_INSTALL_DIR ${CMAKE_INSTALL_LIBDIR}/triga)

add_subdirectory(src)
if(TRIGA_GGML_FOUND)
  add_dependencies(triga_cli triga_ggml)
endif()
include(cmake/package.cmake)

if(TRIGA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
