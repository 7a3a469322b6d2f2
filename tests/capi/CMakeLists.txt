triga_test(capi USES triga_capi triga_tiny_model triga_new_count)
