triga_fuzzer(jinja USES triga_jinja)
