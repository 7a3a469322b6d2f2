triga_test(placement USES triga_placement)
target_sources(placement_test PRIVATE test_board.cpp)
