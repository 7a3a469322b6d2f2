triga_layer(reference USES triga_devices)
