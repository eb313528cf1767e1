find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
# The archive comes first, since each shared library costs every command start-up time.
find_library(CSV_LIBRARY NAMES libcsv.a csv REQUIRED)
# Only the header: `mesh shell` loads libedit when it needs it.
find_path(EDIT_INCLUDE_DIR histedit.h REQUIRED)

# The parsers are a library of their own, so that their fuzz targets build little else.
set(parsers input/array.cpp input/csv.cpp input/item_file.cpp show/text.cpp)
list(TRANSFORM parsers PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
add_library(mesh_cli_input STATIC ${parsers})
target_include_directories(mesh_cli_input PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}
                           PRIVATE ${CSV_INCLUDE_DIR})
target_link_libraries(mesh_cli_input PUBLIC mesh_exec PRIVATE ${CSV_LIBRARY})

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
list(REMOVE_ITEM sources ${parsers})
file(READ hosts/errands.sh errands)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS hosts/errands.sh)
configure_file(hosts/errands_text.cpp.in errands_text.cpp @ONLY)
add_library(mesh_cli STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/errands_text.cpp)
target_include_directories(mesh_cli PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} PRIVATE ${EDIT_INCLUDE_DIR})
target_compile_definitions(mesh_cli PRIVATE MESH_VERSION="${PROJECT_VERSION}")
target_link_libraries(mesh_cli
  PUBLIC mesh_cli_input mesh_exec
  PRIVATE mesh_backup_file mesh_gpu mesh_images mesh_net mesh_policy mesh_services_headers
          mesh_gangs_headers CLI11::CLI11 nlohmann_json::nlohmann_json Threads::Threads
          ${CMAKE_DL_LIBS})
# toml++ is used through its headers alone, to spare every command another shared library.
target_include_directories(mesh_cli SYSTEM PRIVATE
  $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)

add_executable(mesh main.cpp)
target_link_libraries(mesh PRIVATE mesh_cli)

if(MESH_TESTS)
  add_test(NAME build.light-client COMMAND ${CMAKE_READELF} --dynamic $<TARGET_FILE:mesh>)
  set_tests_properties(build.light-client PROPERTIES PASS_REGULAR_EXPRESSION libfmt
                       FAIL_REGULAR_EXPRESSION "lib(caf|crypto|hwloc|spdlog|sqlite|ssl)")
endif()
