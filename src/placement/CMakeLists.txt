triga_layer(placement USES triga_cpu triga_reference triga_plugins triga_json PkgConfig::PCRE2)

file(GLOB parts CONFIGURE_DEPENDS probe/*.cpp verify/*.cpp)
target_sources(triga_placement PRIVATE ${parts})
