triga_test(server USES triga_server)
