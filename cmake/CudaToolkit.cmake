# Finds NVRTC and the CUDA headers. Nothing is linked: NVRTC and the driver are loaded at run time.

set(KILN_CUDA_ROOT "" CACHE PATH "A CUDA toolkit, or NVIDIA's wheels unpacked into one folder")
set(roots ${KILN_CUDA_ROOT})
if(NOT roots)
  set(roots $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda /opt/cuda)
endif()

find_path(KILN_CUDA_INCLUDE nvrtc.h PATHS ${roots} PATH_SUFFIXES include NO_DEFAULT_PATH NO_CACHE)
find_file(KILN_NVRTC_LIBRARY NAMES libnvrtc.so.13 libnvrtc.so.12 PATHS ${roots}
          PATH_SUFFIXES lib64 lib NO_DEFAULT_PATH NO_CACHE)
if(NOT KILN_CUDA_INCLUDE OR NOT KILN_NVRTC_LIBRARY)
  message(FATAL_ERROR "No CUDA 12 or 13 toolkit in: ${roots}. Run scripts/setup, which fetches "
                      "NVRTC, or pass -DKILN_CUDA_ROOT=DIR.")
endif()
message(STATUS "NVRTC: ${KILN_NVRTC_LIBRARY}")
# The server falls back on this path. What was fetched for pip's build is gone afterwards, and anyone
# could then put a library in its place under /tmp.
if(KILN_BUILDING_WHEEL AND EXISTS ${KILN_CUDA_ROOT}/wheels.txt)
  set(KILN_NVRTC_LIBRARY /usr/local/cuda)
endif()

# For the bundle. The last pattern fits a toolkit that was put together from wheels.
cmake_path(GET KILN_CUDA_INCLUDE PARENT_PATH toolkit)
file(GLOB licences ${toolkit}/EULA.txt ${toolkit}/LICENSE
     ${toolkit}/dist-info/nvidia_cuda_runtime*/licenses/License.txt)
list(POP_FRONT licences KILN_CUDA_LICENCE)

add_library(kiln_cuda_headers INTERFACE)
target_include_directories(kiln_cuda_headers SYSTEM INTERFACE ${KILN_CUDA_INCLUDE})
if(EXISTS ${toolkit}/extras/CUPTI/include)
  target_include_directories(kiln_cuda_headers SYSTEM INTERFACE ${toolkit}/extras/CUPTI/include)
endif()

# Kernels compile against a copy of the toolkit's device headers. It travels with a bundle, and it
# is the only folder that a confined compiler may read.
set(KILN_DEVICE_HEADERS ${PROJECT_BINARY_DIR}/${KILN_SHARE_DIR}/cuda-include)
file(REAL_PATH ${KILN_CUDA_INCLUDE} origin)
set(patterns builtin_types.h channel_descriptor.h cooperative_groups* crt cuComplex.h
    cuda_awbarrier* cuda_bf16* cuda_device_runtime_api.h cuda_fp* cuda_pipeline* cuda_runtime*.h
    device_* driver_*.h library_types.h math_*.h mma.h nv sm_* surface_* texture_* vector_*
    curand*.h
    # CUDA 12 keeps these three at the top, CUDA 13 under cccl/.
    cub cuda thrust cccl/*)
list(TRANSFORM patterns PREPEND ${origin}/)
file(GLOB headers ${patterns})
set(KILN_CUTLASS_ROOT "" CACHE PATH "A folder whose include/ has CUTLASS and CuTe, if they are wanted")
if(KILN_CUTLASS_ROOT)
  if(NOT EXISTS ${KILN_CUTLASS_ROOT}/include/cute/tensor.hpp)
    message(FATAL_ERROR "KILN_CUTLASS_ROOT is ${KILN_CUTLASS_ROOT}, which has no include/cute")
  endif()
  list(APPEND headers ${KILN_CUTLASS_ROOT}/include/cute ${KILN_CUTLASS_ROOT}/include/cutlass)
endif()
file(SHA256 ${origin}/cuda.h release)
string(SHA256 selection "${headers} ${release}")
set(sums_file ${KILN_DEVICE_HEADERS}/SHA256SUMS)
if(NOT selection STREQUAL "${KILN_DEVICE_HEADERS_ORIGIN}" OR NOT EXISTS ${sums_file})
  file(REMOVE_RECURSE ${KILN_DEVICE_HEADERS})
  file(COPY ${headers} DESTINATION ${KILN_DEVICE_HEADERS} NO_SOURCE_PERMISSIONS)
  # Under CUDA 13, CUTLASS names libcu++'s headers with cccl/ in front.
  file(GLOB standard LIST_DIRECTORIES false RELATIVE ${KILN_DEVICE_HEADERS}
       ${KILN_DEVICE_HEADERS}/cuda/std/*)
  foreach(name IN LISTS standard)
    file(WRITE ${KILN_DEVICE_HEADERS}/cccl/${name} "#include <${name}>\n")
  endforeach()
  # Images' keys cover this list. Reading the headers themselves would double a server's start.
  file(GLOB_RECURSE copies RELATIVE ${KILN_DEVICE_HEADERS} ${KILN_DEVICE_HEADERS}/*)
  set(sums "")
  foreach(name IN LISTS copies)
    file(SHA256 ${KILN_DEVICE_HEADERS}/${name} sum)
    string(APPEND sums "${sum}  ${name}\n")
  endforeach()
  file(WRITE ${sums_file} "${sums}")
  set(KILN_DEVICE_HEADERS_ORIGIN ${selection} CACHE INTERNAL "")
endif()
