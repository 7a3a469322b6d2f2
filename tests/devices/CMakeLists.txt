triga_test(devices USES triga_cpu triga_reference)
target_sources(devices_test PRIVATE rig.cpp)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(devices_test PRIVATE emulated_x86.cpp)
  set_source_files_properties(emulated_x86.cpp PROPERTIES COMPILE_OPTIONS "-O1;-mavx2;-mfma;-mf16c;-Wno-psabi")
endif()
