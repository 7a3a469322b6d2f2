# Inlines the styles and scripts that index.html links, and admits them, and nothing else, by their hashes.

# A policy wants its digests in base64, and CMake gives only hexadecimal.
function(hash_source result text)
  set(alphabet ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
  string(SHA256 hex "${text}")
  string(REGEX MATCHALL "..." triples "${hex}00")
  set(digits "")
  foreach(triple IN LISTS triples)
    foreach(shift 6 0)
      math(EXPR index "(0x${triple} >> ${shift}) & 63")
      string(SUBSTRING ${alphabet} ${index} 1 digit)
      string(APPEND digits ${digit})
    endforeach()
  endforeach()
  string(SUBSTRING ${digits} 0 43 digits)
  set(${result} "'sha256-${digits}='" PARENT_SCOPE)
endfunction()

# Puts FILE in place of LINK in `page`, as an ELEMENT, and adds its hash to `ELEMENT_hashes`.
function(inline_file file element link)
  string(FIND "${page}" "${link}" position)
  if(position EQUAL -1)
    message(FATAL_ERROR "index.html lacks ${link}")
  endif()
  file(READ ${file} text)
  hash_source(hash "${text}")
  string(REPLACE "${link}" "<${element}>${text}</${element}>" page "${page}")
  set(page "${page}" PARENT_SCOPE)
  set(${element}_hashes "${${element}_hashes} ${hash}" PARENT_SCOPE)
endfunction()

set(scripts client.js attachments.js exchange.js chat.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS index.html page.css ${scripts})

file(READ index.html page)
inline_file(page.css style [[<link rel="stylesheet" href="page.css">]])
foreach(script IN LISTS scripts)
  inline_file(${script} script "<script src=\"${script}\"></script>")
endforeach()

# Trusted Types make the browser refuse innerHTML and its like, so no text can be parsed as markup.
set(policy
    "default-src 'none'"
    "script-src${script_hashes}"
    "style-src${style_hashes}"
    "connect-src 'self'"
    "img-src data:"
    "media-src data:"
    "base-uri 'none'"
    "form-action 'none'"
    "frame-ancestors 'none'"
    "require-trusted-types-for 'script'"
    "trusted-types 'none'")
list(JOIN policy "; " policy)
configure_file(page.cpp.in page.cpp @ONLY)

add_library(triga_page STATIC ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)
target_include_directories(triga_page PUBLIC ${PROJECT_SOURCE_DIR}/src)
