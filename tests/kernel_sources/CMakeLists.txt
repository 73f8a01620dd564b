kiln_test(planner_test SOURCES planner_test.cpp LIBRARIES kiln_ops kiln_compile kiln_worker_device)
add_dependencies(planner_test kiln-worker)
