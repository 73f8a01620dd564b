find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

function(kiln_script_test name)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}.py)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900
                       ENVIRONMENT KILN_BUILD_DIR=${PROJECT_BINARY_DIR})
endfunction()

kiln_script_test(setup_test)
if(KILN_BUILD_SERVER AND PROJECT_IS_TOP_LEVEL)
  kiln_script_test(bundle_test)
endif()
