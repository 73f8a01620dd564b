kiln_library(kiln_core error.cpp)
target_link_libraries(kiln_core PUBLIC kiln_base fmt::fmt Threads::Threads)
