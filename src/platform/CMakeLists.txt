triga_layer(platform USES triga_base Threads::Threads)
