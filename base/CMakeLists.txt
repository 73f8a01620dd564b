kiln_library(kiln_base file_descriptor.cpp float16.cpp nearest_name.cpp spinning.cpp)
