find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

triga_layer(hub USES triga_platform)
target_link_libraries(triga_hub PRIVATE triga_json CURL::libcurl OpenSSL::Crypto)
set_source_files_properties(http.cpp PROPERTIES COMPILE_DEFINITIONS TRIGA_VERSION="${PROJECT_VERSION}")
