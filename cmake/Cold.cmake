# The sources that a release build compiles with -O1, since their speed does not show.
#
# The linker keeps any one copy of a template's instance, which may be the -O1 one. So nothing that
# goes into a member, a worker or the simulator is listed, not even their command lines.
set(MESH_COLD_OPTIONS $<$<CONFIG:Release>:-O1>)
set(MESH_COLD_FOLDERS tools/mesh/commands tools/mesh/hosts tools/mesh/input tools/mesh/shell
    tools/mesh/top tools/mesh-selftest)

# These are not cold, for they handle each item, job or byte.
set(MESH_NOT_COLD
    commands/adding commands/call commands/checkpoint commands/fetch commands/follow
    commands/forward commands/gang_printer commands/gang_streams commands/homecoming
    commands/job_list commands/job_views commands/outputs commands/picture commands/rank_spool
    commands/result_lines commands/results commands/service_logs
    input/array input/csv input/file_options input/item_file input/job_draft input/line_feed)
list(TRANSFORM MESH_NOT_COLD REPLACE "^.+$" "tools/mesh/\\0.cpp")

# mesh_is_cold(VARIABLE SOURCE) sets it to whether that source is one of them.
function(mesh_is_cold result source)
  cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
  cmake_path(GET source PARENT_PATH folder)
  if(folder IN_LIST MESH_COLD_FOLDERS AND NOT source IN_LIST MESH_NOT_COLD)
    set(${result} TRUE PARENT_SCOPE)
  else()
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
