triga_layer(platform USES triga_base Threads::Threads ${CMAKE_DL_LIBS})
