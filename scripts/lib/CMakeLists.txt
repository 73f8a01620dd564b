# Built by scripts/lint, which installs Clang's headers. clang-tidy supplies the symbols.
add_library(kiln_tidy_scope MODULE EXCLUDE_FROM_ALL tidy_scope.cpp)
kiln_target(kiln_tidy_scope)
target_include_directories(kiln_tidy_scope SYSTEM PRIVATE /usr/lib/llvm-19/include)
target_compile_options(kiln_tidy_scope PRIVATE -O0)
set_target_properties(kiln_tidy_scope PROPERTIES PREFIX ""
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
