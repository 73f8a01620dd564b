# Install rules and the bundle. The components:
#   client     bin/kiln and the licence
#   server     bin/kiln-server, its child programs, Python's launcher, the CUDA headers and deploy/
#   libraries  the shared libraries that those programs load, in lib/kiln, and their notices
#   tests      test-bin/ and the shared libraries that it loads
# client/cpp adds `development`, for find_package(Kiln). A plain `cmake --install` gives that and the
# first two, which then use the system's libraries.

add_custom_target(kiln_programs)

# Installs programs into one folder below the prefix, with lib/kiln first on their library path.
function(kiln_install_programs folder component)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "TARGETS;OPTIONS")
  file(RELATIVE_PATH to_libraries /${folder} /${KILN_LIB_DIR})
  foreach(target IN LISTS arg_TARGETS)
    # Linked with this path from the start: to make room for it later, CMake would pad the build
    # tree's with empty entries, and those mean the current directory.
    set_target_properties(${target} PROPERTIES
      INSTALL_RPATH $ORIGIN/${to_libraries} INSTALL_RPATH_USE_LINK_PATH ON
      BUILD_WITH_INSTALL_RPATH ON)
    # RPATH, unlike RUNPATH, also serves the libraries' own dependencies, so they need no patching.
    target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
    install(TARGETS ${target} DESTINATION ${folder} COMPONENT ${component} ${arg_OPTIONS})
    list(APPEND ${component}_files $<TARGET_FILE:${target}>)
    if(NOT component STREQUAL tests)
      add_dependencies(kiln_programs ${target})
    endif()
  endforeach()
  set(${component}_files ${${component}_files} PARENT_SCOPE)
endfunction()

# Installs the shared libraries that some programs load. `compiled_in` names the Debian packages
# whose code is inside the programs, for their notices.
function(kiln_install_libraries component programs compiled_in)
  install(CODE "
    set(programs [[${programs}]])
    set(compiled_in [[${compiled_in}]])
    set(library_dir [[${KILN_LIB_DIR}]])
    set(notice_dir [[${KILN_DOC_DIR}/third-party]])
    include([[${PROJECT_SOURCE_DIR}/cmake/InstallLibraries.cmake]])"
    COMPONENT ${component} EXCLUDE_FROM_ALL)
endfunction()

kiln_install_programs(${KILN_BIN_DIR} client TARGETS kiln)
install(FILES LICENSE DESTINATION ${KILN_DOC_DIR} COMPONENT client)

if(KILN_BUILD_SERVER)
  kiln_install_programs(${KILN_BIN_DIR} server TARGETS kiln-server)
  kiln_install_programs(${KILN_LIBEXEC_DIR} server TARGETS kiln-worker kiln-compiler)
  if(TARGET kiln_launcher_module)
    kiln_install_programs(${KILN_LIBEXEC_DIR} server TARGETS kiln_launcher_module)
  endif()
  install(DIRECTORY ${KILN_DEVICE_HEADERS} DESTINATION ${KILN_SHARE_DIR} COMPONENT server
          MESSAGE_NEVER)
  install(DIRECTORY deploy/ DESTINATION ${KILN_SHARE_DIR} COMPONENT server)
  if(KILN_CUTLASS_ROOT)
    install(FILES ${KILN_CUTLASS_ROOT}/LICENSE.txt DESTINATION ${KILN_DOC_DIR}/third-party
            RENAME cutlass.txt COMPONENT server OPTIONAL)
  endif()
  if(KILN_CUDA_LICENCE)
    install(FILES ${KILN_CUDA_LICENCE} DESTINATION ${KILN_DOC_DIR}/third-party
            RENAME cuda-headers.txt COMPONENT server)
  endif()
endif()
kiln_install_libraries(libraries "${client_files};${server_files}"
                       "libcereal-dev;libcli11-dev;libfmt-dev;libprotozero-dev;libspdlog-dev;libutfcpp-dev;nlohmann-json3-dev")

if(KILN_BUILD_TESTS)
  get_property(test_programs GLOBAL PROPERTY KILN_TEST_PROGRAMS)
  kiln_install_programs(test-bin tests TARGETS ${test_programs} OPTIONS EXCLUDE_FROM_ALL)
  kiln_install_libraries(tests "${tests_files}" "libgtest-dev;librapidcheck-dev")
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME kiln-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/BundleContents.cmake)
  set(CPACK_KILN_BUILD_DIR ${PROJECT_BINARY_DIR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
