triga_test(placement USES triga_placement)
target_sources(placement_test PRIVATE media_graphs.cpp test_board.cpp)
