# Nothing here needs the CUDA toolkit: the driver, NVML and NVRTC are loaded at run time.
set(root ${CMAKE_BINARY_DIR}/include/gpu)
file(MAKE_DIRECTORY ${root})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/gpu SYMBOLIC)
add_library(mesh_gpu_headers INTERFACE)
target_include_directories(mesh_gpu_headers INTERFACE ${root} ${PROJECT_SOURCE_DIR}/sdk/include)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(mesh_gpu STATIC ${sources})
target_link_libraries(mesh_gpu PUBLIC mesh_gpu_headers mesh_base PRIVATE ${CMAKE_DL_LIBS})

# The files that are built in, each as a string literal to #include.
foreach(path IN ITEMS gpu/builtin.ptx sdk/include/mesh/gpu.h sdk/include/mesh/tile.h)
  get_filename_component(name ${path} NAME)
  file(READ ${PROJECT_SOURCE_DIR}/${path} text)
  file(CONFIGURE OUTPUT ${MESH_GENERATED_DIR}/embedded/${name}.inc
       CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${path})
endforeach()
