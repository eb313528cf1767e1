find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
# The archive comes first, since each shared library costs every command start-up time.
find_library(CSV_LIBRARY NAMES libcsv.a csv REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(mesh_cli STATIC ${sources})
target_include_directories(mesh_cli PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} PRIVATE ${CSV_INCLUDE_DIR})
target_compile_definitions(mesh_cli PRIVATE MESH_VERSION="${PROJECT_VERSION}")
target_link_libraries(mesh_cli
  PUBLIC mesh_exec mesh_schema_api mesh_schema_blobs mesh_schema_jobs
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json ${CSV_LIBRARY})

add_executable(mesh main.cpp)
target_link_libraries(mesh PRIVATE mesh_cli)
