# Builds native programs, services and GPU programs. Any CMake project may include this file.
include_guard(GLOBAL)

# The headers are beside this file in the source tree. Installed, it is in lib/cmake/mesh, where lib
# may be a link.
get_filename_component(_mesh_here ${CMAKE_CURRENT_LIST_DIR} REALPATH)
set(_mesh_include ${CMAKE_CURRENT_LIST_DIR}/include)
if(NOT EXISTS ${_mesh_include})
  get_filename_component(_mesh_include ${_mesh_here}/../../../include ABSOLUTE)
endif()

add_library(mesh_sdk INTERFACE)
add_library(mesh::sdk ALIAS mesh_sdk)
target_include_directories(mesh_sdk INTERFACE ${_mesh_include})
target_compile_features(mesh_sdk INTERFACE $<$<BOOL:${CMAKE_CXX_COMPILER_LOADED}>:cxx_std_17>)

# mesh_add_program(NAME source...) builds NAME.so, as the target NAME, in the current build folder.
function(mesh_add_program name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE mesh_sdk)
  set_target_properties(${name} PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden
                        CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

option(MESH_CUDA "Build GPU programs, if the CUDA toolkit is found" ON)
set(MESH_CUDA_ARCHITECTURES 75 80 90 100 120 CACHE STRING
    "Compute capabilities that get machine code. The first also gets PTX, for all other cards")

# Sets the global property MESH_GPU_CODE to nvcc's flags for the wanted cards that it knows, or
# `why_not` to what keeps kernels from being built.
function(_mesh_find_nvcc why_not)
  if(NOT MESH_CUDA)
    set(${why_not} "MESH_CUDA is off" PARENT_SCOPE)
    return()
  endif()
  find_program(MESH_NVCC nvcc PATHS /usr/local/cuda/bin DOC "The CUDA compiler")
  if(NOT MESH_NVCC)
    set(${why_not} "there is no nvcc on PATH or in /usr/local/cuda; install the CUDA toolkit"
        PARENT_SCOPE)
    return()
  endif()
  list(GET MESH_CUDA_ARCHITECTURES 0 oldest)
  # A toolkit may be too old, or refuse this host's compiler. Preprocessing shows both.
  execute_process(COMMAND ${MESH_NVCC} -std=c++17 -arch=compute_${oldest} -E -x cu /dev/null
                  RESULT_VARIABLE failed OUTPUT_QUIET ERROR_VARIABLE complaint)
  if(failed)
    set(${why_not} "${MESH_NVCC} does not work here (${failed}): ${complaint}" PARENT_SCOPE)
    return()
  endif()
  execute_process(COMMAND ${MESH_NVCC} --list-gpu-code OUTPUT_VARIABLE known)
  set(code compute_${oldest})
  foreach(capability IN LISTS MESH_CUDA_ARCHITECTURES)
    if(known MATCHES "sm_${capability}\n")
      string(APPEND code ",sm_${capability}")
    endif()
  endforeach()
  # One PTX serves every card, so the slow half of the compiler runs once.
  set_property(GLOBAL PROPERTY MESH_GPU_CODE -arch=compute_${oldest} -code=${code})
endfunction()

# mesh_builds_kernels(VARIABLE) sets it to whether GPU programs are built, or says once why not.
function(mesh_builds_kernels result)
  get_property(asked GLOBAL PROPERTY MESH_GPU_CODE SET)
  if(NOT asked)
    set_property(GLOBAL PROPERTY MESH_GPU_CODE "")
    set(why_not "")
    _mesh_find_nvcc(why_not)
    if(why_not)
      message(NOTICE "mesh: building without GPU kernels: ${why_not}")
    endif()
  endif()
  get_property(code GLOBAL PROPERTY MESH_GPU_CODE)
  if(code)
    set(${result} TRUE PARENT_SCOPE)
  else()
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# mesh_add_gpu_program(NAME source.cu [nvcc option...]) builds NAME.fatbin, as the target
# NAME_fatbin, in the current build folder. Without the toolkit that target does nothing.
function(mesh_add_gpu_program name source)
  mesh_builds_kernels(kernels)
  if(NOT kernels)
    add_custom_target(${name}_fatbin)
    return()
  endif()
  get_property(code GLOBAL PROPERTY MESH_GPU_CODE)
  get_target_property(headers mesh_sdk INTERFACE_INCLUDE_DIRECTORIES)
  get_filename_component(source ${source} ABSOLUTE)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${name}.fatbin)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${MESH_NVCC} -fatbin -std=c++17 ${code} ${ARGN}
            -I${headers} -MD -MF ${output}.d -o ${output} ${source}
    DEPENDS ${source}
    DEPFILE ${output}.d
    COMMENT "Building GPU program ${name}.fatbin"
    VERBATIM)
  add_custom_target(${name}_fatbin ALL DEPENDS ${output})
endfunction()
