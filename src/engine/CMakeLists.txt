triga_layer(engine USES triga_models triga_placement triga_tokenizer triga_chat triga_grammar triga_reply triga_hub triga_json)

# Its loops over the whole vocabulary need the vectoriser.
set_source_files_properties(sampler.cpp PROPERTIES COMPILE_OPTIONS -O3)
