add_library(mesh_python_interpreter STATIC interpreter.cpp)
set_target_properties(mesh_python_interpreter PROPERTIES POSITION_INDEPENDENT_CODE ON
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

# mesh_add_python_bridge(NAME source...) builds lib/mesh/NAME.so, where the Python package finds it.
function(mesh_add_python_bridge name)
  mesh_add_program(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE mesh_python_interpreter)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/mesh)
endfunction()

mesh_add_python_bridge(python calls.cpp)
mesh_add_python_bridge(python_service service.cpp)
