# Compiles the sources of a folder in batches, which parse and instantiate their headers once.
#
# A file's batch follows from its name, so a new file leaves the other batches as ccache has them.
# Files of one folder may share a batch, and so must not give one name to two private things. A test
# file whose names are common ones keeps them in a namespace that is named after it.
set(MESH_BATCH 20 CACHE STRING "About how many sources are compiled together; 1 for each alone")

# mesh_batch_apart(NAME source...) makes those sources of the current folder a batch of their own.
# The linker takes a batch whole, so this keeps a member's libraries out of `mesh` and the workers.
function(mesh_batch_apart name)
  list(TRANSFORM ARGN APPEND .cpp)
  set_source_files_properties(${ARGN} PROPERTIES UNITY_GROUP ${name})
endfunction()

function(mesh_batch_target target)
  get_target_property(sources ${target} SOURCES)
  get_target_property(home ${target} SOURCE_DIR)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  list(TRANSFORM sources PREPEND ${home}/ REGEX "^[^/]")
  list(LENGTH sources count)
  if(count LESS 2)
    return()
  endif()
  foreach(source IN LISTS sources)
    get_source_file_property(apart ${source} TARGET_DIRECTORY ${target} UNITY_GROUP)
    if(apart)
      continue()
    endif()
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    list(APPEND folders ${folder})
    list(APPEND in_${folder} ${source})
  endforeach()
  list(REMOVE_DUPLICATES folders)
  foreach(folder IN LISTS folders)
    list(LENGTH in_${folder} count)
    math(EXPR batches "(${count} + ${MESH_BATCH} - 1) / ${MESH_BATCH}")
    foreach(source IN LISTS in_${folder})
      cmake_path(GET source FILENAME name)
      string(MD5 hash ${name})
      string(SUBSTRING ${hash} 0 6 hash)
      math(EXPR batch "0x${hash} % ${batches}")
      set_source_files_properties(${source} TARGET_DIRECTORY ${target}
                                  PROPERTIES UNITY_GROUP ${folder}_${batch})
    endforeach()
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # GCC takes a source that is included for a header, where a private type would be a mistake.
  target_compile_options(${target} PRIVATE
                         $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
endfunction()

# mesh_batch_folder(FOLDER) does so for each target of that folder and those below it.
function(mesh_batch_folder folder)
  get_property(targets DIRECTORY ${folder} PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(MESH_BATCH GREATER 1 AND type MATCHES "^(STATIC_LIBRARY|EXECUTABLE)$")
      mesh_batch_target(${target})
    endif()
  endforeach()
  get_property(below DIRECTORY ${folder} PROPERTY SUBDIRECTORIES)
  foreach(next IN LISTS below)
    mesh_batch_folder(${next})
  endforeach()
endfunction()
