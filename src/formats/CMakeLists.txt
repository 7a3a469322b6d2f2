triga_layer(formats USES triga_base triga_json triga_platform simdjson::simdjson)
file(GLOB parts CONFIGURE_DEPENDS policy/*.cpp qairt/*.cpp)
target_sources(triga_formats PRIVATE ${parts})
file(GLOB families CONFIGURE_DEPENDS families/*.cpp)
file(GLOB towers CONFIGURE_DEPENDS towers/*.cpp)
target_sources(triga_formats PRIVATE ${towers} ${families})
set_source_files_properties(${families} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON) # they all use the same names

# Every weight of a quantised folder passes through its loops, which g++ vectorises only at this level.
set_source_files_properties(packed_matrix.cpp PROPERTIES COMPILE_OPTIONS -O3)
