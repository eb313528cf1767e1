# A script: writes the short names and the codec instances for the schema SOURCE into OUT.
get_filename_component(name ${SOURCE} NAME_WE)
file(READ ${SOURCE} text)
string(REGEX REPLACE "//[^\n]*" "" text "${text}")

set(includes "")
string(REGEX MATCHALL "include \"[a-z_]+" found "${text}")
foreach(line IN LISTS found)
  string(REPLACE "include \"" "" other "${line}")
  string(APPEND includes "#include \"schema/${other}.hpp\"\n")
endforeach()

set(names "")
set(instances "")
set(kinds "")
string(REGEX MATCHALL "\n(table|struct|enum) [A-Za-z0-9]+" found "${text}")
foreach(line IN LISTS found)
  string(REGEX REPLACE "^\n[a-z]+ " "" type "${line}")
  if(line MATCHES "^\ntable")
    string(APPEND names "using ${type} = wire::${type}T;\n")
    string(APPEND instances "template Payload encode(const msg::${type}&);\n"
           "template bool decode_into(ByteView, msg::${type}&);\n")
    string(APPEND kinds "add_kind<msg::${type}>(kinds, \"${type}\");\n")
  else()
    string(APPEND names "using wire::${type};\n")
  endif()
endforeach()

file(WRITE ${OUT}/${name}.hpp "#pragma once\n${includes}#include \"schema/${name}_generated.h\"\n"
     "namespace mesh::msg {\n${names}}\n")
file(WRITE ${OUT}/${name}_codec.cpp "#include \"schema/${name}.hpp\"\n#include \"base/codec.hpp\"\n"
     "#include \"base/known_kinds.hpp\"\n#include \"schema/${name}_builders.h\"\n"
     "#include \"schema/${name}_bodies.h\"\nnamespace mesh {\n${instances}"
     "void add_${name}_kinds(KnownKinds& kinds) {\n${kinds}}\n}\n")
