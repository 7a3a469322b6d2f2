triga_layer(graph USES triga_base)
