set(MESH_TEST_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python with pytest and cloudpickle")

file(GLOB sources CONFIGURE_DEPENDS *_test.py)
foreach(source IN LISTS sources)
  string(REGEX REPLACE "^.*/([a-z_]+)_test.py$" "install.\\1" name ${source})
  string(REPLACE "_" "-" name ${name})
  add_test(NAME ${name} COMMAND ${MESH_TEST_PYTHON} -B -m pytest -q -p no:cacheprovider ${source})
  set_tests_properties(${name} PROPERTIES LABELS install TIMEOUT 900
                       ENVIRONMENT "MESH_BUILD=${PROJECT_BINARY_DIR};MESH_SANITIZED=${MESH_SANITIZE}"
                       SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in ")
endforeach()
