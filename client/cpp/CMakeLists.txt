kiln_library(kiln_client
  address.cpp call.cpp channel.cpp client.cpp decode.cpp dtype.cpp encode.cpp error.cpp
  op_description.cpp private_server.cpp results.cpp tensor.cpp
  files/input_file.cpp files/npy.cpp files/npy_header.cpp files/npz.cpp files/output_file.cpp
  files/safetensors.cpp files/tensor_file.cpp)
add_library(Kiln::client ALIAS kiln_client)
target_include_directories(kiln_client PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(kiln_client PUBLIC cxx_std_20)
set_source_files_properties(client.cpp PROPERTIES
  COMPILE_DEFINITIONS KILN_VERSION="${PROJECT_VERSION}")
target_link_libraries(kiln_client PRIVATE
  kiln_base kiln_proto fmt::fmt nlohmann_json::nlohmann_json PkgConfig::LIBZIP Threads::Threads)
