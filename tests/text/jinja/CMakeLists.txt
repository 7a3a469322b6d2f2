triga_test(jinja USES triga_jinja Threads::Threads)
triga_fuzzer(jinja USES triga_jinja)
