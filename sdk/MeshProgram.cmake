# Builds native programs and services. Any CMake project may include this file.
include_guard(GLOBAL)

add_library(mesh_sdk INTERFACE)
target_include_directories(mesh_sdk INTERFACE ${CMAKE_CURRENT_LIST_DIR}/include)
target_compile_features(mesh_sdk INTERFACE $<$<BOOL:${CMAKE_CXX_COMPILER_LOADED}>:cxx_std_17>)

# mesh_add_program(NAME source...) builds NAME.so, as the target NAME, in the current build folder.
function(mesh_add_program name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE mesh_sdk)
  set_target_properties(${name} PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden
                        CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()
