kiln_test(server_parts_test
          SOURCES job_workers_test.cpp listen_address_test.cpp report_test.cpp server_parts_test.cpp
          LIBRARIES kiln_server_core)
add_dependencies(server_parts_test kiln-worker)
