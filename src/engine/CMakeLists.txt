triga_layer(engine USES triga_models triga_placement triga_tokenizer triga_chat triga_grammar triga_reply triga_hub triga_json)
file(GLOB parts CONFIGURE_DEPENDS policy/*.cpp qairt/*.cpp)
target_sources(triga_engine PRIVATE ${parts})

# Its loops over the whole vocabulary need the vectoriser.
set_source_files_properties(sampler.cpp PROPERTIES COMPILE_OPTIONS -O3)
