# What `cmake --install` puts where. The .deb and tools/bundle are both made of that.
#
# The folders are fixed, since programs find each other and their files by relative paths.
include(CMakePackageConfigHelpers)
set(source ${PROJECT_SOURCE_DIR})
set(here ${CMAKE_CURRENT_BINARY_DIR})
set(examples share/mesh/examples)
set(docs share/doc/mesh)

add_custom_target(installed ALL COMMENT "Building all that is installed")

set(programs mesh mesh-node mesh-remote mesh-selftest mesh-sim mesh-trace mesh-web mesh-worker)
install(TARGETS ${programs} DESTINATION bin)
add_dependencies(installed ${programs})

# install_programs_of(FOLDER DESTINATION) installs the shared objects and kernels that it builds.
function(install_programs_of folder destination)
  mesh_builds_kernels(kernels)
  get_property(targets DIRECTORY ${source}/${folder} PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL MODULE_LIBRARY)
      install(TARGETS ${target} DESTINATION ${destination})
      add_dependencies(installed ${target})
    elseif(kernels AND target MATCHES "^(.*)_fatbin$")
      install(FILES ${PROJECT_BINARY_DIR}/${folder}/${CMAKE_MATCH_1}.fatbin
              DESTINATION ${destination})
      add_dependencies(installed ${target})
    endif()
  endforeach()
endfunction()

# install_tree(FOLDER DESTINATION) installs its files, less what tools leave among them. Those that
# begin with #! can be run.
function(install_tree folder destination)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${source}/${folder} ${source}/${folder}/*)
  list(FILTER files EXCLUDE REGEX "(^|/)(\\.|__pycache__/|build/|dist/)|\\.egg-info/|~$")
  foreach(file IN LISTS files)
    get_filename_component(below ${file} DIRECTORY)
    file(READ ${source}/${folder}/${file} start LIMIT 2 HEX)
    set(kind FILES)
    if(start STREQUAL 2321)
      set(kind PROGRAMS)
    endif()
    string(REGEX REPLACE "/$" "" into ${destination}/${below})
    install(${kind} ${source}/${folder}/${file} DESTINATION ${into})
  endforeach()
endfunction()

# install_link(LINK TARGET) installs a symbolic link.
function(install_link link target)
  get_filename_component(folder ${link} DIRECTORY)
  file(MAKE_DIRECTORY ${here}/links/${folder})
  file(CREATE_LINK ${target} ${here}/links/${link} SYMBOLIC)
  install(FILES ${here}/links/${link} DESTINATION ${folder})
endfunction()

install_programs_of(sdk/python_host lib/mesh)
install_tree(sdk/python share/mesh/python)
install_tree(sdk/snakemake share/mesh/snakemake)

install_programs_of(examples ${examples})
install(FILES ${source}/examples/faulty.cu DESTINATION ${examples})
install_tree(examples ${examples}/src)

install_tree(sdk/include include)
write_basic_package_version_file(meshConfigVersion.cmake COMPATIBILITY SameMajorVersion
                                 ARCH_INDEPENDENT)
install(FILES sdk/meshConfig.cmake ${here}/meshConfigVersion.cmake ${source}/sdk/MeshProgram.cmake
              ${source}/sdk/MeshGpuService.cmake DESTINATION lib/cmake/mesh)
configure_file(sdk/mesh.pc.in mesh.pc @ONLY)
install(FILES ${here}/mesh.pc DESTINATION lib/pkgconfig)

install(FILES ${source}/README.md DESTINATION ${docs})
install_tree(docs ${docs}/docs)
# The manual links to these as they lie in the source tree.
install_link(${docs}/examples ../../mesh/examples/src)
install_link(${docs}/sdk/python ../../../mesh/python)
install_link(${docs}/sdk/snakemake ../../../mesh/snakemake)
install_link(${docs}/sdk/include/mesh ../../../../../include/mesh)

find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
file(GLOB_RECURSE manual_sources CONFIGURE_DEPENDS manual/*.py manual/*.roff manual/completion.*sh)
add_custom_command(
  OUTPUT ${here}/manual/mesh ${here}/manual/_mesh
  COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/manual/generate.py
          $<TARGET_FILE_DIR:mesh> ${here}/manual ${PROJECT_VERSION} mesh mesh-node mesh-sim
  DEPENDS ${manual_sources} mesh mesh-node mesh-selftest mesh-sim mesh-trace
  COMMENT "Writing the man pages and the completion"
  VERBATIM)
add_custom_target(manual DEPENDS ${here}/manual/mesh ${here}/manual/_mesh)
add_dependencies(installed manual)
install(DIRECTORY ${here}/manual/man1 DESTINATION share/man)
install(FILES ${here}/manual/mesh DESTINATION share/bash-completion/completions)
install_link(share/bash-completion/completions/mesh-node mesh)
install_link(share/bash-completion/completions/mesh-sim mesh)

install(FILES systemd/system.service DESTINATION lib/systemd/system RENAME mesh-node.service)
install(FILES systemd/user.service DESTINATION lib/systemd/user RENAME mesh-node.service)
install(CODE "set(zsh_completion [[${here}/manual/_mesh]])" SCRIPT AtPrefix.cmake)

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
# So that AtPrefix.cmake sees /usr, and not the folder that is packed.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The mesh project" CACHE STRING "The Maintainer field of the .deb")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "jobs and services on a fleet of machines with no head node")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "mesh spreads the items of a job over the CPUs and GPUs of a fleet, records each
result once, and goes on when a machine dies. It also runs services that move
with their state, and gangs of parallel ranks.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# `mesh shell` loads it at run time, which dpkg-shlibdeps cannot see.
set(CPACK_DEBIAN_PACKAGE_DEPENDS libedit2)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "bash-completion, mpich, openssh-client, python3, python3-cloudpickle, snakemake")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/debian/BeforePacking.cmake)
include(CPack)
