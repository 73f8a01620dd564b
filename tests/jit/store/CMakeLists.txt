kiln_test(store_test SOURCES store_test.cpp LIBRARIES kiln_store kiln_test_support)
