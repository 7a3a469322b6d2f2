triga_test(server USES triga_server)
triga_fuzzer(observation USES triga_server)
