# Installs the client library, moves it, and builds and runs the example outside the checkout.

execute_process(COMMAND mktemp -d OUTPUT_VARIABLE scratch OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)

function(fail why)
  file(REMOVE_RECURSE ${scratch})
  message(FATAL_ERROR "${why}")
endfunction()

function(step)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${scratch}
                  RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(NOT status EQUAL 0)
    fail("${ARGN} gave ${status}:\n${output}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()

step(${CMAKE_COMMAND} --install ${BUILD_DIR} --component development --prefix ${scratch}/first)
file(RENAME ${scratch}/first ${scratch}/prefix)
file(COPY ${EXAMPLE_DIR}/ DESTINATION ${scratch}/example)
step(${CMAKE_COMMAND} -S example -B build -G ${GENERATOR} -D CMAKE_CXX_COMPILER=${COMPILER}
     -D CMAKE_PREFIX_PATH=${scratch}/prefix)
step(${CMAKE_COMMAND} --build build)
step(${CMAKE_COMMAND} -E env KILN_SERVER_PROGRAM=${SERVER} KILN_CACHE_DIR=${scratch}/cache
     build/chain)

# erfinv(0.5) is 0.476936, and half its square is 0.113734.
if(NOT output MATCHES "erfinv\\(0.5\\) = 0.47693.*loss = 0.11373")
  fail("the example printed:\n${output}")
endif()
file(REMOVE_RECURSE ${scratch})
