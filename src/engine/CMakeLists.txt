triga_layer(engine USES triga_models triga_placement triga_tokenizer triga_chat triga_grammar triga_reply triga_hub triga_json)
file(GLOB policy CONFIGURE_DEPENDS policy/*.cpp)
target_sources(triga_engine PRIVATE ${policy})

# Its loops over the whole vocabulary need the vectoriser.
set_source_files_properties(sampler.cpp PROPERTIES COMPILE_OPTIONS -O3)
