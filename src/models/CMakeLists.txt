triga_layer(models USES triga_graph triga_formats)
