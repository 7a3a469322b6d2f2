triga_layer(models USES triga_graph triga_formats triga_media)
file(GLOB towers CONFIGURE_DEPENDS towers/*.cpp)
target_sources(triga_models PRIVATE ${towers})
