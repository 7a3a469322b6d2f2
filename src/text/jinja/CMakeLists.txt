pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)

triga_layer(jinja USES triga_base triga_json PkgConfig::UTF8PROC)
