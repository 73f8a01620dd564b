# A library of the messages and stubs of <path>.proto.
function(kiln_proto_library name path)
  set(out ${CMAKE_CURRENT_BINARY_DIR})
  set(stem ${out}/${path})
  add_custom_command(
    OUTPUT ${stem}.pb.cc ${stem}.pb.h ${stem}.grpc.pb.cc ${stem}.grpc.pb.h
    COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} -I ${Protobuf_INCLUDE_DIRS}
            --cpp_out ${out} --grpc_out ${out} --plugin=protoc-gen-grpc=${KILN_GRPC_PLUGIN}
            ${path}.proto
    DEPENDS ${path}.proto)
  add_library(${name} STATIC ${stem}.pb.cc ${stem}.grpc.pb.cc)
  target_include_directories(${name} SYSTEM PUBLIC $<BUILD_INTERFACE:${out}>)
  target_link_libraries(${name} PUBLIC protobuf::libprotobuf PkgConfig::GRPC)
endfunction()

kiln_proto_library(kiln_proto kiln/v1/kiln)
if(KILN_BUILD_SERVER)
  kiln_proto_library(kiln_health_proto grpc/health/v1/health)
endif()
