if(KILN_BUILD_SERVER AND PROJECT_IS_TOP_LEVEL)
  find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
  kiln_script_test(pip_test)
  # The longest test starts first, so that it does not run alone at the end.
  set_tests_properties(pip_test PROPERTIES COST 100)
  # With this build's settings, pip's build comes out of ccache.
  set_property(TEST pip_test APPEND PROPERTY
               ENVIRONMENT KILN_WERROR=${KILN_WERROR} KILN_CUDA_ROOT=${KILN_CUDA_ROOT})
endif()
