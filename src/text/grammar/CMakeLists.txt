triga_layer(grammar USES triga_base triga_json triga_tokenizer PkgConfig::UTF8PROC)

set_source_files_properties(token_table.cpp PROPERTIES COMPILE_OPTIONS -ftree-vectorize) # for joining masks
