triga_test(graph USES triga_graph)
