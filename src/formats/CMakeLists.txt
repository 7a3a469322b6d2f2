triga_layer(formats USES triga_base triga_json triga_platform simdjson::simdjson)
