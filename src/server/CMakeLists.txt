find_package(OpenSSL REQUIRED COMPONENTS Crypto)

if(TRIGA_SERVER)
  find_package(Boost 1.81 REQUIRED CONFIG)
  add_subdirectory(page)
  triga_layer(server USES triga_engine)
  target_link_libraries(triga_server PRIVATE triga_page Boost::headers)
  target_compile_definitions(triga_server PRIVATE BOOST_ASIO_NO_DEPRECATED)
else()
  # OpenAI's formats stay, as the command line writes them too.
  triga_layer(server USES triga_engine EXCLUDE server.cpp http_server.cpp http_connection.cpp http_exchange.cpp
              http_websocket.cpp)
endif()
file(GLOB policy CONFIGURE_DEPENDS policy/*.cpp)
target_sources(triga_server PRIVATE ${policy})
target_link_libraries(triga_server PRIVATE OpenSSL::Crypto)
