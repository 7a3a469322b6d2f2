triga_layer(models USES triga_graph triga_formats triga_media)
file(GLOB policies CONFIGURE_DEPENDS policies/*.cpp)
target_sources(triga_models PRIVATE ${policies})
file(GLOB towers CONFIGURE_DEPENDS towers/*.cpp)
target_sources(triga_models PRIVATE ${towers})

# Their loops run for each pixel of a view, or each weight of a matrix.
set_source_files_properties(policies/frame_patches.cpp policies/action_embedding.cpp PROPERTIES COMPILE_OPTIONS -O3)
