# Debian's own, which has the packages that tools/setup installs.
set(MESH_TEST_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python with pytest and cloudpickle")

file(GLOB sources CONFIGURE_DEPENDS *_test.py)
foreach(source IN LISTS sources)
  string(REGEX REPLACE "^.*/([a-z_]+)_test.py$" "python.\\1" name ${source})
  add_test(NAME ${name} COMMAND ${MESH_TEST_PYTHON} -B -m pytest -q -p no:cacheprovider ${source})
  set_tests_properties(${name} PROPERTIES LABELS fleet TIMEOUT 600
                       ENVIRONMENT "MESH_PROGRAM=$<TARGET_FILE:mesh>")
endforeach()
