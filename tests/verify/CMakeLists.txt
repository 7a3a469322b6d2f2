triga_test(verify USES triga_diagnose)
target_sources(verify_test PRIVATE faulty_device.cpp small_graph.cpp ../placement/media_graphs.cpp)
