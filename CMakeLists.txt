cmake_minimum_required(VERSION 3.22)
project(Kiln VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Specialises, compiles, caches and runs CUDA kernels behind gRPC")

option(KILN_BUILD_SERVER "Build the server; without it no CUDA file is needed" ON)
option(KILN_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(KILN_WERROR "Treat compiler warnings as errors" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Settings)
include(Dependencies)

add_subdirectory(base)
add_subdirectory(proto)
add_subdirectory(client)
if(KILN_BUILD_SERVER)
  add_subdirectory(jit)
  add_subdirectory(kernel_sources)
  add_subdirectory(server)
endif()
if(KILN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/scripts)
  add_subdirectory(scripts/lib)
endif()

include(Install)
