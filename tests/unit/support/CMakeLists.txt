file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(mesh_test_support STATIC ${sources})
target_include_directories(mesh_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(mesh_test_support PUBLIC mesh_base doctest::doctest)
target_compile_definitions(mesh_test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
# Separate objects, so that a program with its own `main` can take some without doctest's.
set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
