# mesh_add_schema(NAME) turns schema/NAME.fbs into a part of the library mesh_schemas.
#
# Its header, "schema/NAME.hpp", names each table's plain C++ form as mesh::msg::Table. The code
# that packs and verifies tables is compiled once, in the library, and not in each file that uses it.
find_program(MESH_FLATC flatc REQUIRED)
find_program(MESH_AWK awk REQUIRED)
set(MESH_GENERATED_DIR ${CMAKE_BINARY_DIR}/generated)

function(mesh_add_schema name)
  set(source ${PROJECT_SOURCE_DIR}/schema/${name}.fbs)
  set(out ${MESH_GENERATED_DIR}/schema)
  add_custom_command(
    OUTPUT ${out}/${name}_generated.h ${out}/${name}.hpp ${out}/${name}_codec.cpp
           ${out}/${name}_builders.h ${out}/${name}_bodies.h
    COMMAND ${MESH_FLATC} --cpp --cpp-std c++17 --gen-object-api --gen-name-strings --gen-compare
            --reflect-names --warnings-as-errors -o ${out}/whole ${source}
    COMMAND ${MESH_AWK} -v HEADER=${out}/${name}_generated.h -v BUILDERS=${out}/${name}_builders.h
            -v BODIES=${out}/${name}_bodies.h -f ${PROJECT_SOURCE_DIR}/cmake/split_schema.awk
            ${out}/whole/${name}_generated.h
    COMMAND ${CMAKE_COMMAND} -DSOURCE=${source} -DOUT=${out}
            -P ${PROJECT_SOURCE_DIR}/cmake/SchemaNames.cmake
    DEPENDS ${source} ${PROJECT_SOURCE_DIR}/cmake/SchemaNames.cmake
            ${PROJECT_SOURCE_DIR}/cmake/split_schema.awk
    COMMENT "Generating schema/${name}.hpp")
  set_property(GLOBAL APPEND PROPERTY MESH_SCHEMAS ${name})
  target_sources(mesh_schemas PRIVATE ${out}/${name}_codec.cpp ${out}/${name}.hpp)
endfunction()
