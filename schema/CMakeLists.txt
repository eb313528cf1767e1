add_library(mesh_schemas STATIC)
target_include_directories(mesh_schemas SYSTEM PUBLIC ${MESH_GENERATED_DIR})
# The precompiled header includes fmt.
target_link_libraries(mesh_schemas PUBLIC mesh_base_headers PRIVATE fmt::fmt)

file(GLOB schemas CONFIGURE_DEPENDS *.fbs)
foreach(schema IN LISTS schemas)
  cmake_path(GET schema STEM name)
  mesh_add_schema(${name})
endforeach()
