# mesh_add_fuzzer(NAME lib...) builds NAME_fuzz.cpp as tests/fuzz_NAME: on libFuzzer in the fuzz
# preset, and otherwise on a small driver, as the CTest test fuzz.NAME.
if(MESH_FUZZ)
  add_library(mesh_fuzz_engine OBJECT libfuzzer_seeds.cpp)
  target_link_options(mesh_fuzz_engine INTERFACE -fsanitize=fuzzer)
else()
  add_library(mesh_fuzz_engine OBJECT driver.cpp)
endif()
target_link_libraries(mesh_fuzz_engine PUBLIC mesh_base)

function(mesh_add_fuzzer name)
  add_executable(fuzz_${name} ${name}_fuzz.cpp)
  target_link_libraries(fuzz_${name} PRIVATE mesh_fuzz_engine ${ARGN})
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
  if(NOT MESH_FUZZ)
    add_test(NAME fuzz.${name} COMMAND fuzz_${name})
    set_tests_properties(fuzz.${name} PROPERTIES LABELS fuzz TIMEOUT 600)
  endif()
endfunction()

mesh_add_fuzzer(array mesh_cli_input)
mesh_add_fuzzer(frame mesh_catalog mesh_schema_api mesh_schema_work)
mesh_add_fuzzer(item_file mesh_cli_input)
mesh_add_fuzzer(token mesh_net OpenSSL::Crypto)
