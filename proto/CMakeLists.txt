# A library of the messages and stubs of <path>.proto, and of the messages of the files that it imports.
function(kiln_proto_library name path)
  set(out ${CMAKE_CURRENT_BINARY_DIR})
  set(files)
  set(made)
  foreach(file IN ITEMS ${path} ${ARGN})
    list(APPEND files ${file}.proto)
    list(APPEND made ${out}/${file}.pb.cc ${out}/${file}.pb.h)
  endforeach()
  list(APPEND made ${out}/${path}.grpc.pb.cc ${out}/${path}.grpc.pb.h)
  set(folders -I ${CMAKE_CURRENT_SOURCE_DIR} -I ${Protobuf_INCLUDE_DIRS})
  add_custom_command(
    OUTPUT ${made}
    COMMAND protobuf::protoc ${folders} --cpp_out ${out} ${files}
    COMMAND protobuf::protoc ${folders} --grpc_out ${out}
            --plugin=protoc-gen-grpc=${KILN_GRPC_PLUGIN} ${path}.proto
    DEPENDS ${files})
  add_library(${name} STATIC ${made})
  target_include_directories(${name} SYSTEM PUBLIC $<BUILD_INTERFACE:${out}>)
  target_link_libraries(${name} PUBLIC protobuf::libprotobuf PkgConfig::GRPC)
endfunction()

set(topics job plan run server source tensor tuning winner workspace)
list(TRANSFORM topics PREPEND kiln/v1/)
kiln_proto_library(kiln_proto kiln/v1/kiln ${topics})

# What the C++ client and the server would otherwise have to say of each field.
kiln_program(kiln-mirror mirror LINK protobuf::libprotobuf fmt::fmt)
set_target_properties(kiln-mirror PROPERTIES RUNTIME_OUTPUT_DIRECTORY .)
file(GLOB schema kiln/v1/*.proto)
set(mirrors include/kiln/messages.h kiln/v1/fields.h)
add_custom_command(OUTPUT ${mirrors} DEPENDS kiln-mirror ${schema}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} -I ${Protobuf_INCLUDE_DIRS}
          --include_imports --include_source_info -o schema.pb kiln/v1/kiln.proto
  COMMAND kiln-mirror schema.pb ${mirrors})
target_sources(kiln_proto PRIVATE ${mirrors})
target_include_directories(kiln_proto PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}/include>)

if(KILN_BUILD_SERVER)
  kiln_proto_library(kiln_health_proto grpc/health/v1/health)
endif()
