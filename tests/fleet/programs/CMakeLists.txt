# Each source here is a native program for the tests, in build/tests/programs/.
add_custom_target(fleet_test_programs)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_library(fleet_program_${name} MODULE ${source})
  set_target_properties(fleet_program_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/programs)
  add_dependencies(fleet_test_programs fleet_program_${name})
endforeach()
