triga_layer(placement USES triga_cpu triga_reference)
