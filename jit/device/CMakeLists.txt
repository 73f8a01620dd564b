kiln_library(kiln_device lane.cpp local_device.cpp)
target_link_libraries(kiln_device PUBLIC kiln_core PRIVATE kiln_process)
