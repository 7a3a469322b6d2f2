triga_test(placement USES triga_placement triga_new_count)
target_sources(placement_test PRIVATE media_graphs.cpp test_board.cpp)
