pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)

set(page ${PROJECT_SOURCE_DIR}/tools/web)
set(embed ${PROJECT_SOURCE_DIR}/cmake/EmbedPage.cmake)
file(GLOB_RECURSE page_files CONFIGURE_DEPENDS ${page}/*)
# The list changes when a file is removed, which no file's time would show.
file(CONFIGURE OUTPUT page_files.txt CONTENT "${page_files}")
add_custom_command(
  OUTPUT page_files.cpp
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${page} -DOUT=page_files.cpp -P ${embed}
  DEPENDS ${page_files} ${embed} ${CMAKE_CURRENT_BINARY_DIR}/page_files.txt
  COMMENT "Embedding the web page")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(mesh-web ${sources} ${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp)
target_include_directories(mesh-web PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(mesh-web PRIVATE mesh_cli mesh_api mesh_net PkgConfig::HTTPLIB OpenSSL::SSL
                                       Threads::Threads)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
