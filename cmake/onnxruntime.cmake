# Finds ONNX Runtime's headers, for the plug-in in src/devices/qairt/ort. Nothing is linked: the library is found
# when a bundle loads. Sets TRIGA_ONNXRUNTIME_FOUND, TRIGA_ONNXRUNTIME_HEADERS and TRIGA_QAIRT_PLUGIN.

set(default_onnxruntime ${PROJECT_SOURCE_DIR}/.cache/onnxruntime)
set(TRIGA_ONNXRUNTIME_DIR ${default_onnxruntime} CACHE PATH
    "ONNX Runtime 1.24 or later: a prefix or a source tree with its headers. Empty builds without QAIRT bundles.")

# Not libtriga-*, as those are asked for their devices.
set(TRIGA_QAIRT_PLUGIN libtriga_qairt${CMAKE_SHARED_MODULE_SUFFIX})

set(onnxruntime_header "")
if(TRIGA_ONNXRUNTIME_DIR)
  # Watched and not cached, so that headers which are added or removed later are noticed.
  set(patterns include include/onnxruntime include/onnxruntime/core/session)
  list(TRANSFORM patterns PREPEND ${TRIGA_ONNXRUNTIME_DIR}/)
  list(TRANSFORM patterns APPEND /onnxruntime_cxx_api.h)
  file(GLOB onnxruntime_header CONFIGURE_DEPENDS ${patterns})
endif()

set(TRIGA_ONNXRUNTIME_FOUND FALSE)
if(onnxruntime_header)
  list(GET onnxruntime_header 0 onnxruntime_header)
  cmake_path(GET onnxruntime_header PARENT_PATH TRIGA_ONNXRUNTIME_HEADERS)
  file(STRINGS ${TRIGA_ONNXRUNTIME_HEADERS}/onnxruntime_c_api.h onnxruntime_line REGEX "^#define ORT_API_VERSION")
  string(REGEX MATCH "[0-9]+" onnxruntime_api "${onnxruntime_line}")
  if(NOT onnxruntime_api GREATER_EQUAL 24)
    message(FATAL_ERROR "${TRIGA_ONNXRUNTIME_HEADERS} is of ONNX Runtime 1.${onnxruntime_api}. Triga needs 1.24 or later.")
  endif()
  set(TRIGA_ONNXRUNTIME_FOUND TRUE)
  message(STATUS "Found the headers of ONNX Runtime 1.${onnxruntime_api}: ${TRIGA_ONNXRUNTIME_HEADERS}")
elseif(TRIGA_ONNXRUNTIME_DIR AND NOT TRIGA_ONNXRUNTIME_DIR STREQUAL default_onnxruntime)
  message(FATAL_ERROR "TRIGA_ONNXRUNTIME_DIR is ${TRIGA_ONNXRUNTIME_DIR}, which lacks onnxruntime_cxx_api.h. "
                      "See docs/qairt-runtime.md.")
else()
  message(STATUS "No headers of ONNX Runtime: building without QAIRT bundles")
endif()
