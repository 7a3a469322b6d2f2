# Installs the licences of others' code that is compiled into Triga or installed with it, from where that code
# came. Those that are not found are listed in TRIGA_MISSING_LICENSES, and no package is made without them.
# Boost's asks for no notice with compiled code.

set(TRIGA_MISSING_LICENSES "")

# The file that TRIGA_LICENSE_<name> names, or else the first that matches one of the patterns.
function(install_license name)
  set(TRIGA_LICENSE_${name} "" CACHE FILEPATH "The licence of ${name}, if it is not found by itself")
  mark_as_advanced(TRIGA_LICENSE_${name})
  foreach(pattern IN LISTS TRIGA_LICENSE_${name} ARGN)
    file(GLOB files LIST_DIRECTORIES FALSE ${pattern})
    if(files)
      list(GET files 0 file)
      configure_file(${file} licenses/${name}.txt COPYONLY NO_SOURCE_PERMISSIONS)
      install(FILES ${PROJECT_BINARY_DIR}/licenses/${name}.txt DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses)
      return()
    endif()
  endforeach()
  set(TRIGA_MISSING_LICENSES ${TRIGA_MISSING_LICENSES} TRIGA_LICENSE_${name} PARENT_SCOPE)
endfunction()

if(VCPKG_INSTALLED_DIR) # Any of its ports may be linked statically, or go into the installer as a DLL.
  file(GLOB notices ${VCPKG_INSTALLED_DIR}/${VCPKG_TARGET_TRIPLET}/share/*/copyright)
  list(FILTER notices EXCLUDE REGEX "/boost[^/]*/copyright$")
  foreach(notice IN LISTS notices)
    string(REGEX REPLACE ".*/([^/]+)/copyright$" "\\1" port ${notice})
    install_license(${port} ${notice})
  endforeach()
else()
  install_license(cli11 /usr/share/doc/libcli11-dev/copyright)
  install_license(fmt /usr/share/doc/libfmt-dev/copyright)
  install_license(nlohmann-json /usr/share/doc/nlohmann-json3-dev/copyright)
  install_license(simdjson /usr/share/doc/libsimdjson-dev/copyright)
endif()

# conda leaves a package's licence in its cache.
function(conda_licenses prefix package result)
  set(places "")
  file(GLOB records ${prefix}/conda-meta/${package}-*.json)
  foreach(record IN LISTS records)
    file(READ ${record} text)
    string(JSON unpacked ERROR_VARIABLE ignored GET "${text}" extracted_package_dir)
    list(APPEND places ${unpacked}/info/licenses/LICENSE)
  endforeach()
  set(${result} ${places} PARENT_SCOPE)
endfunction()

if(TRIGA_INSTALLS_GGML)
  conda_licenses(${TRIGA_GGML_DIR} llama.cpp places)
  install_license(ggml ${TRIGA_GGML_DIR}/LICENSE ${places})
endif()

if(TRIGA_ONNXRUNTIME_FOUND) # The plug-in holds the inline code of its headers.
  conda_licenses(${TRIGA_ONNXRUNTIME_DIR} onnxruntime-cpp places)
  install_license(onnxruntime ${TRIGA_ONNXRUNTIME_DIR}/LICENSE ${places})
endif()

if(TRIGA_CUDA_FOUND) # The plug-in holds CUDA's runtime.
  set(toolkit ${CUDAToolkit_BIN_DIR}/..)
  install_license(cuda ${toolkit}/EULA.txt ${toolkit}/LICENSE ${toolkit}/*/nvidia_cuda_runtime*/licenses/*
                  /usr/share/doc/cuda-cudart-dev-*/copyright /usr/share/doc/nvidia-cuda-dev/copyright)
endif()
if(TRIGA_HIP_FOUND) # The kernels hold parts of ROCm's device libraries.
  install_license(rocm-device-libs ${hip_programs}/../share/doc/rocm-device-libs/copyright
                  ${hip_programs}/../share/doc/[Rr][Oo][Cc]m-[Dd]evice-[Ll]ibs/LICENSE*)
endif()
