# Run with -P: puts the HTML report's style, scripts and chart library into its page.
# It takes FOLDER, SCRIPTS, LIBRARY, LICENSE and OUTPUT.
cmake_minimum_required(VERSION 3.22)

# The SHA-256 of a text in base 64, which is how a Content-Security-Policy names a script.
function(base64_sha256 text result)
  set(alphabet "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")
  string(SHA256 hex "${text}")
  foreach(offset RANGE 0 63 3)
    string(SUBSTRING "${hex}00" ${offset} 3 twelve_bits)
    foreach(shift 6 0)
      math(EXPR digit "0x${twelve_bits} >> ${shift} & 63")
      string(SUBSTRING ${alphabet} ${digit} 1 character)
      string(APPEND encoded ${character})
    endforeach()
  endforeach()
  string(SUBSTRING ${encoded} 0 43 encoded)
  set(${result} "${encoded}=" PARENT_SCOPE)
endfunction()

file(READ ${LIBRARY} script)
# Drop the link to dygraphs' source map, which a browser's developer tools would try to fetch.
string(REGEX REPLACE "//# sourceMappingURL=[^\n]*" "" script "${script}")
string(APPEND script "\n(() => {\n'use strict';\n")
foreach(path IN LISTS SCRIPTS)
  file(READ ${path} part)
  string(APPEND script "\n${part}")
endforeach()
string(APPEND script "})();\n")
if(script MATCHES "</[sS][cC][rR][iI][pP][tT]|<!--")
  message(FATAL_ERROR "The page's script has '${CMAKE_MATCH_0}', which would end it early.")
endif()
base64_sha256("${script}" script_hash)

file(READ ${LICENSE} license)
string(REPLACE "&" "&amp;" license "${license}")
string(REPLACE "<" "&lt;" license "${license}")

file(READ ${FOLDER}/style.css style)
file(READ ${FOLDER}/page.html page)
string(CONFIGURE "${page}" page @ONLY)
file(WRITE ${OUTPUT} "${page}")
