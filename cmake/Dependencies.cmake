# The libraries that Kiln is built on. scripts/setup installs them.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Protobuf REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)

# Through pkg-config: Debian's CMake files for these two name programs from other packages.
pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET grpc++)
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET libzip)
find_program(KILN_GRPC_PLUGIN grpc_cpp_plugin REQUIRED)

if(KILN_BUILD_SERVER)
  find_package(OpenSSL REQUIRED)
  find_package(spdlog REQUIRED)
  find_path(KILN_CEREAL_INCLUDE cereal/cereal.hpp REQUIRED)
  find_library(KILN_GRPC_REFLECTION grpc++_reflection REQUIRED)
  include(CudaToolkit)
endif()
