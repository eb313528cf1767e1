# The test double of libcuda.so.1 and libnvidia-ml.so.1. Tests link mesh_gpu_double to steer it.
set(double ${CMAKE_CURRENT_BINARY_DIR}/lib)
set(twins ${CMAKE_CURRENT_BINARY_DIR}/twins)

add_library(fake_settings STATIC settings.cpp)
set_target_properties(fake_settings PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_definitions(fake_settings PUBLIC MESH_GPU_DOUBLE="${double}" MESH_TWINS="${twins}")

add_library(fake_cuda SHARED cuda.cpp device.cpp images.cpp streams.cpp)
add_library(fake_nvml SHARED nvml.cpp)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml)
foreach(library IN ITEMS fake_cuda fake_nvml)
  set_target_properties(${library} PROPERTIES SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${double})
  target_link_libraries(${library} PRIVATE fake_settings mesh_gpu_headers ${CMAKE_DL_LIBS})
endforeach()

add_library(mesh_gpu_double STATIC fake_gpus.cpp)
target_include_directories(mesh_gpu_double PUBLIC ..)
target_link_libraries(mesh_gpu_double PUBLIC fake_settings)
add_dependencies(mesh_gpu_double fake_cuda fake_nvml)

# mesh_add_gpu_twin(NAME SOURCE KERNELS name... [IMAGE path...]) compiles CUDA source for the host.
# The double runs that for each IMAGE, for what NVRTC makes of the source, and for NAME.ptx, which
# stands in where there is no toolkit.
function(mesh_add_gpu_twin name source)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "" "" "KERNELS;IMAGE")
  get_filename_component(file ${source} NAME)
  # Relative, so that checkouts in different folders share what ccache has.
  file(RELATIVE_PATH included ${twins} ${source})
  set(code "#include \"shim.hpp\"\n#include \"${included}\"\n")
  set(ptx "// Stands in for ${file}\n.version 7.0\n.target sm_75\n.address_size 64\n")
  foreach(kernel IN LISTS ARG_KERNELS)
    string(APPEND code "MESH_TWIN_KERNEL(${kernel})\n")
    string(APPEND ptx ".visible .entry ${kernel}() { ret; }\n")
  endforeach()
  list(JOIN ARG_IMAGE "\n" images)
  file(CONFIGURE OUTPUT ${twins}/${name}.cpp CONTENT "@code@" @ONLY)
  file(CONFIGURE OUTPUT ${twins}/${name}.ptx CONTENT "@ptx@" @ONLY)
  file(CONFIGURE OUTPUT ${twins}/${name}.twin CONTENT "@file@\n@images@" @ONLY)
  add_library(twin_${name} MODULE ${twins}/${name}.cpp)
  target_include_directories(twin_${name} PRIVATE .)
  target_link_libraries(twin_${name} PRIVATE mesh_gpu_headers)
  # A kernel's stray pointer is for the double to report.
  target_compile_options(twin_${name} PRIVATE -ffp-contract=off -fno-sanitize=all
                         -Wno-unknown-pragmas -Wno-pedantic)
  set_target_properties(twin_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                        CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${twins})
  add_dependencies(mesh_gpu_double twin_${name})
endfunction()

include(twins.cmake)
