kiln_library(kiln_test_support process.cpp scratch_folder.cpp)
