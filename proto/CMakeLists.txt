set(out ${CMAKE_CURRENT_BINARY_DIR})
set(stem ${out}/kiln/v1/kiln)
add_custom_command(
  OUTPUT ${stem}.pb.cc ${stem}.pb.h ${stem}.grpc.pb.cc ${stem}.grpc.pb.h
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} -I ${Protobuf_INCLUDE_DIRS}
          --cpp_out ${out} --grpc_out ${out} --plugin=protoc-gen-grpc=${KILN_GRPC_PLUGIN}
          kiln/v1/kiln.proto
  DEPENDS kiln/v1/kiln.proto)

add_library(kiln_proto STATIC ${stem}.pb.cc ${stem}.grpc.pb.cc)
target_include_directories(kiln_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${out}>)
target_link_libraries(kiln_proto PUBLIC protobuf::libprotobuf PkgConfig::GRPC)
