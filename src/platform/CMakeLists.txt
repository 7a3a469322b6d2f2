triga_layer(platform USES triga_base Threads::Threads ${CMAKE_DL_LIBS})

# The sources in this folder serve every system. Android counts as Linux.
if(WIN32)
  set(folders windows)
  target_link_libraries(triga_platform PRIVATE advapi32 shell32 synchronization userenv ws2_32)
elseif(APPLE)
  set(folders posix macos)
else()
  set(folders posix linux)
endif()
list(TRANSFORM folders APPEND /*.cpp OUTPUT_VARIABLE patterns)
file(GLOB sources CONFIGURE_DEPENDS ${patterns})
target_sources(triga_platform PRIVATE ${sources})

# An object of its own, so that the library does not import stdout along with its neighbours.
set_source_files_properties(posix/printed_line.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
