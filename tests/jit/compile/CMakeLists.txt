kiln_test(compile_test SOURCES compiler_pool_test.cpp specialise_test.cpp
          LIBRARIES kiln_compile kiln_test_support)
add_dependencies(compile_test kiln-compiler)
