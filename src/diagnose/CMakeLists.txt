triga_layer(diagnose USES triga_engine)
