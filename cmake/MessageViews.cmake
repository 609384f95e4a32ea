# Writes readers for the Events of PROTO into OUTPUT, with the names that libprotobuf gives them,
# so that the recorder can share the ledger with the analyzer. See proto/message_view.h.
file(READ ${PROTO} schema)
string(REGEX REPLACE "//[^\n]*" "" schema "${schema}")
# CMake would take them for the separators of a list.
string(REPLACE ";" "," schema "${schema}")

set(text "// Generated from trace.proto.\n#pragma once\n#include \"proto/message_view.h\"\n")
string(APPEND text "namespace truepeak::trace {\n")
string(REGEX MATCHALL "enum [A-Za-z]+ {[^}]*}" enums "${schema}")
foreach(enum IN LISTS enums)
  string(REPLACE " {" " : int {" enum "${enum}")
  string(APPEND text "${enum};\n")
endforeach()

# Sets `accessors` to those of a message's fields that are not repeated.
function(write_accessors message)
  string(REGEX MATCH "message ${message} {[^}]*}" body "${schema}")
  string(REGEX MATCHALL "\n +(optional )?[A-Za-z0-9]+ [a-z_]+ = [0-9]+" fields "${body}")
  set(accessors "")
  foreach(field IN LISTS fields)
    string(REGEX MATCH "([A-Za-z0-9]+) ([a-z_]+) = ([0-9]+)" _ "${field}")
    set(type ${CMAKE_MATCH_1})
    set(name ${CMAKE_MATCH_2})
    set(number ${CMAKE_MATCH_3})
    string(REGEX REPLACE "^(uint[0-9]+)$" "\\1_t" type ${type})
    if(type MATCHES "^(string|bytes)$")
      string(APPEND accessors "  std::string_view ${name}() const { return Bytes<${number}>(); }\n")
    else()
      string(APPEND accessors "  ${type} ${name}() const { return ${type}(Number<${number}>()); }\n")
    endif()
    string(APPEND accessors "  bool has_${name}() const { return Has<${number}>(); }\n")
  endforeach()
  set(accessors "${accessors}" PARENT_SCOPE)
endfunction()

string(REGEX MATCH "message Event {[^}]*}" event "${schema}")
string(REGEX MATCHALL "[A-Za-z]+ [a-z_]+ = [0-9]+" kinds "${event}")
set(cases "")
set(getters "")
foreach(kind IN LISTS kinds)
  string(REGEX MATCH "([A-Za-z]+) ([a-z_]+) = ([0-9]+)" _ "${kind}")
  set(type ${CMAKE_MATCH_1})
  string(APPEND cases "    k${type} = ${CMAKE_MATCH_3},\n")
  string(APPEND getters "  ${type} ${CMAKE_MATCH_2}() const { return {view}; }\n")
  write_accessors(${type})
  string(APPEND text "struct ${type} : MessageView {\n${accessors}};\n")
endforeach()

file(WRITE ${OUTPUT} "${text}struct Event {
  enum KindCase : uint32_t {\n${cases}  };
  KindCase kind_case() const { return kind; }
${getters}  KindCase kind;
  MessageView view;
};
}\n")
