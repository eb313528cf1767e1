cmake_minimum_required(VERSION 3.25)
project(mesh VERSION 0.1.0 LANGUAGES C CXX)

option(MESH_TESTS "Build the tests and the benchmarks" OFF)
option(MESH_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(MESH_FUZZ "Build tests/fuzz on libFuzzer, which needs clang" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)

find_program(MESH_CCACHE ccache)
if(MESH_CCACHE)
  set(CMAKE_C_COMPILER_LAUNCHER ${MESH_CCACHE})
  set(CMAKE_CXX_COMPILER_LAUNCHER ${MESH_CCACHE})
endif()

# Messages are aggregates whose fields all have defaults, so naming only some of them is the norm.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Werror -Wno-missing-field-initializers)
# GCC 12 reports overlaps and overruns that cannot happen inside std::string and std::vector.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)
endif()
# No binary names the checkout, so checkouts in different folders share what ccache has.
add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=./)
# GCC's collecting of its own garbage is a sixth of a build. Without it a compile takes up to 2 GiB.
cmake_host_system_information(RESULT host QUERY TOTAL_PHYSICAL_MEMORY NUMBER_OF_LOGICAL_CORES)
list(JOIN host / mib_per_core)
math(EXPR mib_per_core ${mib_per_core})
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND mib_per_core GREATER 3000)
  add_compile_options(--param=ggc-min-heapsize=1048576)
endif()
# GCC would unroll the destructor of every kind of map eight levels deep, at nine times the size.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(--param=max-inline-recursive-depth-auto=0)
endif()
# The linker takes a batch of sources whole, and then drops what the program does not use.
add_compile_options(-ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections)
# Each shared library costs start-up time, which a short command and a worker both feel.
add_link_options(LINKER:--as-needed)
if(MESH_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(MESH_FUZZ)
  # CI builds with GCC alone, so nothing keeps the code clear of the warnings that only clang has.
  add_compile_options(-fsanitize=fuzzer-no-link -Wno-error)
endif()

find_package(CAF REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus REQUIRED)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc)

# The folders of actors/, low to high. Each may use only those before it.
set(MESH_CONCERNS base catalog trace net store consensus fleet blobs policy exec files jobs images
    services gangs events plugins api shell node)

include(Batches)
include(Cold)
include(Concern)
include(Precompiled)
include(Schema)
mesh_concern_headers(base)

if(MESH_TESTS)
  enable_testing()
endif()
add_subdirectory(schema)
foreach(folder IN ITEMS actors gpu sdk examples sim tools packaging tests)
  add_subdirectory(${folder})
endforeach()

mesh_batch_folder(${PROJECT_SOURCE_DIR})
