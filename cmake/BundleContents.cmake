# Read by CPack as it runs: which components go into the tarball. `cpack -D KILN_BUNDLE_TESTS=ON`
# adds the tests.

set(components client server libraries)
if(KILN_BUNDLE_TESTS)
  list(APPEND components tests)
endif()
set(CPACK_INSTALL_CMAKE_PROJECTS)
foreach(component IN LISTS components)
  list(APPEND CPACK_INSTALL_CMAKE_PROJECTS ${CPACK_KILN_BUILD_DIR} Kiln ${component} /)
endforeach()
