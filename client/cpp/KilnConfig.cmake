# What find_package(Kiln) reads. Kiln::client is a static library, so its users link what it does.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(Protobuf)
find_dependency(fmt)
find_dependency(PkgConfig)
pkg_check_modules(GRPC QUIET IMPORTED_TARGET grpc++)
pkg_check_modules(LIBZIP QUIET IMPORTED_TARGET libzip)
if(NOT GRPC_FOUND OR NOT LIBZIP_FOUND)
  set(Kiln_FOUND FALSE)
  set(Kiln_NOT_FOUND_MESSAGE
      "Kiln::client needs grpc++ and libzip through pkg-config (libgrpc++-dev and libzip-dev)")
  return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/KilnTargets.cmake)
