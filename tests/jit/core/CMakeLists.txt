kiln_test(core_test SOURCES core_test.cpp LIBRARIES kiln_core)
