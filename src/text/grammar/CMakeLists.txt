triga_layer(grammar USES triga_base triga_json triga_tokenizer PkgConfig::UTF8PROC)
