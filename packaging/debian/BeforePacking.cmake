# Run by CPack on the files that it is about to pack.

# Without it, CPack would write a package that names none of its libraries.
find_program(shlibdeps dpkg-shlibdeps)
if(CPACK_GENERATOR STREQUAL "DEB" AND NOT shlibdeps)
  message(FATAL_ERROR "dpkg-shlibdeps is missing; install dpkg-dev, as tools/setup does")
endif()

# The folders were made under the umask of whoever packs.
execute_process(COMMAND chmod -R u+w,go-w,a+rX "${CPACK_TEMPORARY_DIRECTORY}"
                COMMAND_ERROR_IS_FATAL ANY)
