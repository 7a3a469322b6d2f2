# Language level, warnings and instrumentation, for every target.

if(MSVC)
  message(FATAL_ERROR "Triga's kernels need GNU vector extensions and options. Use clang++ or g++, not cl or clang-cl.")
endif()

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}") # the kernels ask for -O3

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Most of a small file's time goes to its headers, so a target's files are compiled in batches. A name that is
# private to a file must thus be the only one of its kind in its target.
option(CMAKE_UNITY_BUILD "Compile in batches. Turn it off to rebuild sooner after editing one file" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(-Wno-subobject-linkage) # it takes a batch's files for headers
endif()
add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=) # so that copies of the tree share ccache's objects

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

# Bit-identical logits need every rounding to be the one written: the compiler may not fuse a * b + c.
add_compile_options(-ffp-contract=off)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wnon-virtual-dtor -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict) # false alarms inside std::string
endif()
if(TRIGA_WERROR)
  add_compile_options(-Werror)
endif()

if(WIN32)
  add_compile_definitions(_WIN32_WINNT=0x0A00 NOMINMAX WIN32_LEAN_AND_MEAN _CRT_SECURE_NO_WARNINGS)
endif()
if(APPLE)
  # Its math.h asks for a part of float.h, after which clang 22's <cfloat> defines nothing.
  add_compile_options("SHELL:-include float.h")
endif()
if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # g++ aligns Windows's stack to 16 bytes alone, and yet moves AVX vectors to it as if it were aligned for them.
  add_compile_options(-Wa,-muse-unaligned-vector-move)
endif()

if(TRIGA_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()
if(TRIGA_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread -fno-omit-frame-pointer)
  add_link_options(-fsanitize=thread)
endif()
if(TRIGA_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_link_options(-fsanitize=fuzzer-no-link)
endif()
