triga_layer(base USES fmt::fmt EXCLUDE json.cpp)

# Apart, so that the layers that compute do not depend on a JSON library.
if(NOT TRIGA_CONFORMANCE_ONLY)
  add_library(triga_json STATIC json.cpp)
  target_link_libraries(triga_json PUBLIC triga_base nlohmann_json::nlohmann_json)
endif()
