find_package(Boost 1.81 REQUIRED CONFIG)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

add_subdirectory(page)

triga_layer(server USES triga_engine)
target_link_libraries(triga_server PRIVATE triga_page Boost::headers OpenSSL::Crypto)
target_compile_definitions(triga_server PRIVATE BOOST_ASIO_NO_DEPRECATED)
