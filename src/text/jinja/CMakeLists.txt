triga_layer(jinja USES triga_base triga_json PkgConfig::UTF8PROC)
