# Run by the installation, for the files that depend on where it goes.
cmake_policy(VERSION 3.25)
get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)

string(REPLACE "%" "%%" PREFIX "${prefix}")
string(REGEX REPLACE "/$" "" PREFIX "${PREFIX}")
foreach(manager system user)
  set(unit "$ENV{DESTDIR}${prefix}/lib/systemd/${manager}/mesh-node.service")
  file(READ "${unit}" text)
  string(REPLACE "@PREFIX@" "${PREFIX}" text "${text}")
  file(WRITE "${unit}" "${text}")
endforeach()

# Debian's zsh reads site-functions only below /usr/local.
set(functions site-functions)
if(prefix STREQUAL "/usr" AND EXISTS /etc/debian_version)
  set(functions vendor-completions)
endif()
file(INSTALL "${zsh_completion}" DESTINATION "${prefix}/share/zsh/${functions}")
