pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8>=10.40) # for \p{White_Space}

triga_layer(tokenizer USES triga_base triga_formats triga_json triga_platform simdjson::simdjson
                           PkgConfig::PCRE2 PkgConfig::UTF8PROC)
