pkg_check_modules(IMAGE_CODECS REQUIRED IMPORTED_TARGET GLOBAL libjpeg libpng libwebp)
pkg_check_modules(AUDIO_CODECS REQUIRED IMPORTED_TARGET GLOBAL sndfile>=1.0.29 libmpg123>=1.27 samplerate)

triga_layer(media USES triga_base)
target_link_libraries(triga_media PRIVATE PkgConfig::IMAGE_CODECS PkgConfig::AUDIO_CODECS)

# Their loops need the vectoriser.
set_source_files_properties(resize.cpp log_mel.cpp PROPERTIES COMPILE_OPTIONS -O3)
