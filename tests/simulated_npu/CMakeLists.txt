# A ggml back end that behaves as an NPU does. tests/support/simulated_npu.py lists its settings.
if(NOT TRIGA_GGML_FOUND)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ggml-simulated-npu MODULE ${sources})
target_include_directories(ggml-simulated-npu PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(ggml-simulated-npu PRIVATE triga::ggml_base)
set_target_properties(ggml-simulated-npu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)

# ggml installs no header that has the version of its back-end API.
if(TRIGA_GGML_VERSION VERSION_LESS 1.0)
  target_compile_definitions(ggml-simulated-npu PRIVATE SIMULATED_NPU_API=2)
else()
  target_compile_definitions(ggml-simulated-npu PRIVATE SIMULATED_NPU_API=3)
endif()

# It runs real models.
target_compile_options(ggml-simulated-npu PRIVATE -O2)
set_source_files_properties(kernels.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast;-fno-sanitize=all")
