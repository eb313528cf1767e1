# Targets for the folders of actors/, and for their tests.

# mesh_concern_headers(NAME) makes "NAME/*.hpp" visible to those who link mesh_NAME_headers, and
# to nobody else: a folder that includes one which it does not link fails to compile.
function(mesh_concern_headers name)
  set(root ${CMAKE_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/actors/${name} ${root}/${name} SYMBOLIC)
  add_library(mesh_${name}_headers INTERFACE)
  target_include_directories(mesh_${name}_headers INTERFACE ${root})
endfunction()

# mesh_add_concern(NAME [PUBLIC lib...] [PRIVATE lib...]) builds the current folder as mesh_NAME.
function(mesh_add_concern name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "PUBLIC;PRIVATE")
  if(NOT TARGET mesh_${name}_headers)
    mesh_concern_headers(${name})
  endif()
  list(FIND MESH_CONCERNS ${name} own_place)
  foreach(library IN LISTS ARG_PUBLIC ARG_PRIVATE)
    string(REGEX REPLACE "^mesh_" "" other ${library})
    list(FIND MESH_CONCERNS ${other} place)
    if(place GREATER own_place)
      message(FATAL_ERROR "actors/${name} may not depend on actors/${other}, a higher layer")
    endif()
  endforeach()
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(mesh_${name} STATIC ${sources})
  target_link_libraries(mesh_${name} PUBLIC mesh_${name}_headers ${ARG_PUBLIC}
                        PRIVATE ${ARG_PRIVATE})
endfunction()

# Tests take longer to optimise than to run.
set(MESH_TEST_OPTIONS ${MESH_COLD_OPTIONS})

# mesh_add_unit_tests(NAME lib...) builds the current folder as the CTest test unit.NAME.
function(mesh_add_unit_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(unit_${name} ${sources})
  target_link_libraries(unit_${name} PRIVATE mesh_test_support ${ARGN})
  set_target_properties(unit_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
  target_compile_options(unit_${name} PRIVATE ${MESH_TEST_OPTIONS})
  add_test(NAME unit.${name} COMMAND unit_${name})
  # RapidCheck takes a new seed at each run unless it is given one.
  set_tests_properties(unit.${name} PROPERTIES LABELS unit TIMEOUT 600
                       ENVIRONMENT "RC_PARAMS=seed=1 max_success=500")
endfunction()

# mesh_add_folders() adds each folder below the current one that has a CMakeLists.txt.
function(mesh_add_folders)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    get_filename_component(folder ${list} DIRECTORY)
    add_subdirectory(${folder})
  endforeach()
endfunction()
