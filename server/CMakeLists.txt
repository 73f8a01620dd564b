kiln_library(
  kiln_server_core
  config.cpp device_access.cpp device_lease.cpp devices.cpp invocation.cpp
  listen_address.cpp log.cpp rpc_server.cpp supervisor.cpp
  handlers/cache.cpp handlers/compile.cpp handlers/describe.cpp handlers/run.cpp
  handlers/tensors.cpp
  wire/requests.cpp wire/responses.cpp wire/utf8.cpp wire/values.cpp
  workspace/inbox.cpp workspace/session.cpp workspace/side_socket.cpp workspace/workspace.cpp
  workspace/workspaces.cpp)
target_compile_definitions(kiln_server_core PRIVATE KILN_VERSION="${PROJECT_VERSION}")
target_link_libraries(kiln_server_core
  PUBLIC kiln_ops kiln_proto kiln_store kiln_worker_device
  PRIVATE kiln_health_proto CLI11::CLI11 spdlog::spdlog ${KILN_GRPC_REFLECTION})

kiln_program(kiln-server main.cpp)
target_link_libraries(kiln-server PRIVATE kiln_server_core)
add_dependencies(kiln-server kiln-compiler kiln-worker)
