# The start of a build that pip runs. It comes before project(), so that a missing compiler is
# reported together with the other missing packages.

function(kiln_stop_wheel reason)
  set(text "${reason}

For the Python client alone, which needs no compiler and uses a server elsewhere, run the same
pip command with KILN_CLIENT_ONLY=1 in the environment.")
  # CMake leaves indented lines unwrapped, so a command among them can be copied.
  string(REPLACE "\n" "\n " text " ${text}")
  message(FATAL_ERROR "${text}")
endfunction()

if(NOT CMAKE_HOST_SYSTEM_NAME STREQUAL Linux)
  kiln_stop_wheel("kiln: the server builds on Linux only, and this is ${CMAKE_HOST_SYSTEM_NAME}.")
endif()

# PYTHONPATH holds pip's build environment, which hides a virtual environment's own pip.
execute_process(
  COMMAND ${CMAKE_COMMAND} -E env --unset=PYTHONPATH KILN_BUILD_DIR=${CMAKE_BINARY_DIR}
          bash ${CMAKE_SOURCE_DIR}/scripts/setup wheel
  RESULT_VARIABLE failed OUTPUT_VARIABLE answer ERROR_VARIABLE complaint
  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_STRIP_TRAILING_WHITESPACE)
if(failed)
  kiln_stop_wheel("${complaint}")
endif()
list(POP_FRONT answer jobs cuda_root cutlass_root)

set(KILN_BUILDING_WHEEL ON)
set(KILN_CUDA_ROOT ${cuda_root} CACHE PATH "" FORCE)
set(KILN_CUTLASS_ROOT "${cutlass_root}" CACHE PATH "" FORCE)
# Ninja's own job count takes no account of memory.
set(CMAKE_JOB_POOLS compile=${jobs})
set(CMAKE_JOB_POOL_COMPILE compile)
