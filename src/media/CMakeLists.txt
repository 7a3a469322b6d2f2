pkg_check_modules(LIBJPEG REQUIRED IMPORTED_TARGET GLOBAL libjpeg)
pkg_check_modules(LIBPNG REQUIRED IMPORTED_TARGET GLOBAL libpng)
pkg_check_modules(LIBWEBP REQUIRED IMPORTED_TARGET GLOBAL libwebp)
pkg_check_modules(LIBSNDFILE REQUIRED IMPORTED_TARGET GLOBAL sndfile>=1.0.29)
pkg_check_modules(VORBISFILE REQUIRED IMPORTED_TARGET GLOBAL vorbisfile)
pkg_check_modules(MPG123 REQUIRED IMPORTED_TARGET GLOBAL libmpg123>=1.27)
pkg_check_modules(LIBSAMPLERATE REQUIRED IMPORTED_TARGET GLOBAL samplerate)

triga_layer(media USES triga_base)
target_link_libraries(triga_media PRIVATE PkgConfig::LIBJPEG PkgConfig::LIBPNG PkgConfig::LIBWEBP
                                          PkgConfig::LIBSNDFILE PkgConfig::VORBISFILE PkgConfig::MPG123
                                          PkgConfig::LIBSAMPLERATE)

# Their loops need the vectoriser.
set_source_files_properties(resize.cpp log_mel.cpp PROPERTIES COMPILE_OPTIONS -O3)
