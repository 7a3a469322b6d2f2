triga_layer(base USES fmt::fmt EXCLUDE json.cpp)
if(WIN32) # Whoever links a layer holds the code itself, and imports none of it: see triga/export.h.
  target_compile_definitions(triga_base PUBLIC TRIGA_BUILDING)
endif()
if(fmt_VERSION VERSION_GREATER_EQUAL 12.2) # whose fmt/core.h lacks fmt::format otherwise
  target_compile_definitions(triga_base PUBLIC FMT_DEPRECATED_HEAVY_CORE)
endif()

# Apart, so that the layers that compute do not depend on a JSON library.
if(NOT TRIGA_CONFORMANCE_ONLY)
  add_library(triga_json STATIC json.cpp)
  target_link_libraries(triga_json PUBLIC triga_base nlohmann_json::nlohmann_json)
endif()

# A token's logits pass through its loops, which g++ vectorises only at this level.
set_source_files_properties(qairt_encoding.cpp PROPERTIES COMPILE_OPTIONS -O3)
