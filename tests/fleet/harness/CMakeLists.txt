file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(mesh_harness STATIC ${sources})
target_include_directories(mesh_harness PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(mesh_harness PUBLIC mesh_test_support nlohmann_json::nlohmann_json)
