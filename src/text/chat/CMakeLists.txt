triga_layer(chat USES triga_base triga_formats triga_jinja triga_json triga_platform)
