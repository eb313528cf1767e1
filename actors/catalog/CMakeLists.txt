get_property(schemas GLOBAL PROPERTY MESH_SCHEMAS)
set(declarations "")
set(calls "")
foreach(schema IN LISTS schemas)
  string(APPEND declarations "void add_${schema}_kinds(KnownKinds& kinds);\n")
  string(APPEND calls "add_${schema}_kinds(kinds);\n")
endforeach()
file(CONFIGURE OUTPUT ${MESH_GENERATED_DIR}/schema/all_kinds.hpp
     CONTENT "namespace mesh {\n${declarations}inline void add_all_kinds(KnownKinds& kinds) {\n${calls}}\n}\n")

mesh_add_concern(catalog PUBLIC mesh_base)
