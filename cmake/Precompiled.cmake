# Has GCC parse precompiled.hpp once for all the batches of a release build.
#
# A batch names only the header, and GCC finds the compiled form on the include path. ccache and
# clang-tidy see the plain header. CMake's own way needs ccache's sloppiness, and stops the linter.
#
# Code takes on the options that its precompiled header was made with, without a warning. So there
# is one for each level of optimisation, and none for a target with other options of its own.

function(mesh_add_precompiled_header name)
  set(folder ${CMAKE_BINARY_DIR}/precompiled/${name})
  set(target mesh_precompiled_${name})
  configure_file(${PROJECT_SOURCE_DIR}/cmake/precompiled.hpp ${folder}/precompiled.hpp COPYONLY)
  set_source_files_properties(${folder}/precompiled.hpp PROPERTIES LANGUAGE CXX
                              COMPILE_OPTIONS "-x;c++-header")
  add_library(${target}_object OBJECT EXCLUDE_FROM_ALL ${folder}/precompiled.hpp)
  target_link_libraries(${target}_object PRIVATE fmt::fmt)
  target_compile_options(${target}_object PRIVATE ${ARGN})
  set_target_properties(${target}_object PROPERTIES CXX_COMPILER_LAUNCHER ""
                        EXPORT_COMPILE_COMMANDS OFF)
  add_custom_command(
    OUTPUT ${folder}/precompiled.hpp.gch
    COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_OBJECTS:${target}_object>
            ${folder}/precompiled.hpp.gch
    DEPENDS ${target}_object $<TARGET_OBJECTS:${target}_object>
    COMMENT "Placing the precompiled header for ${name} code"
    VERBATIM)
  add_custom_target(${target} DEPENDS ${folder}/precompiled.hpp.gch)
endfunction()

if(CMAKE_BUILD_TYPE STREQUAL Release AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  mesh_add_precompiled_header(hot)
  mesh_add_precompiled_header(cold ${MESH_COLD_OPTIONS})
endif()

# mesh_use_precompiled_header(TARGET SOURCE [option...]) gives that source of the target those
# options, and the header that was made with just the options that it then has, if any.
function(mesh_use_precompiled_header target source)
  set(at SOURCE ${source} TARGET_DIRECTORY ${target})
  set_property(${at} PROPERTY COMPILE_OPTIONS ${ARGN})
  get_target_property(options ${target} COMPILE_OPTIONS)
  list(APPEND options ${ARGN})
  foreach(name IN ITEMS hot cold)
    if(NOT TARGET mesh_precompiled_${name})
      continue()
    endif()
    get_target_property(made_with mesh_precompiled_${name}_object COMPILE_OPTIONS)
    if(options STREQUAL made_with)
      set(folder ${CMAKE_BINARY_DIR}/precompiled/${name})
      set_property(${at} APPEND PROPERTY COMPILE_OPTIONS -I${folder} -include precompiled.hpp)
      set_property(${at} PROPERTY OBJECT_DEPENDS ${folder}/precompiled.hpp.gch)
      add_dependencies(${target} mesh_precompiled_${name})
    endif()
  endforeach()
endfunction()
