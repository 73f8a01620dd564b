kiln_test(base_test SOURCES base_test.cpp LIBRARIES kiln_base)
