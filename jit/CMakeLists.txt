# What a launcher needs. It is loaded into users' processes, so it brings no OpenSSL.
kiln_library(kiln_plan core/error.cpp core/plan.cpp core/process/confinement.cpp core/shape.cpp
             LINK kiln_base fmt::fmt Threads::Threads)
kiln_library(kiln_launch launch LINK kiln_plan $<BUILD_INTERFACE:kiln_cuda_headers> ${CMAKE_DL_LIBS})

kiln_library(kiln_core core LINK kiln_plan OpenSSL::Crypto)
target_include_directories(kiln_core SYSTEM PUBLIC ${KILN_CEREAL_INCLUDE})

kiln_library(kiln_source source LINK kiln_core)
kiln_embed(kiln_source supplied_files source/supplied *)

kiln_child_program(kiln-compiler compile/pool/compiler_main.cpp LINK kiln_compile)
kiln_library(kiln_compile compile LINK kiln_source kiln_cuda_headers ${CMAKE_DL_LIBS})
target_compile_definitions(kiln_compile PRIVATE KILN_BUILD_NVRTC="${KILN_NVRTC_LIBRARY}")

kiln_library(kiln_store store LINK kiln_compile nlohmann_json::nlohmann_json PkgConfig::HIREDIS)
kiln_embed(kiln_store source_rules_digest .. DIGEST jit/source/* jit/compile/* base/text.cpp)

kiln_library(kiln_builtin builtin LINK kiln_core)
kiln_embed(kiln_builtin builtin_files builtin *.cu *.cuh)

kiln_library(kiln_job job LINK kiln_builtin)
kiln_library(kiln_tune tune LINK kiln_job kiln_store)
kiln_library(kiln_device device LINK kiln_core kiln_launch)

kiln_library(kiln_cuda cuda LINK kiln_core kiln_launch)
# Only a GPU runs this code, so CI would not notice one file's overload taking another's calls.
set_target_properties(kiln_cuda PROPERTIES UNITY_BUILD OFF)

kiln_library(kiln_emulator emulator LINK kiln_core)
# Each PTX operation rounds once, where PTX says. The other flags let loops over lanes vectorise.
target_compile_options(kiln_emulator PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math
                                             -ftree-vectorize)

kiln_child_program(kiln-worker worker/worker.cpp worker/worker_confinement.cpp worker/worker_main.cpp
                   LINK kiln_worker_device kiln_cuda kiln_emulator)
kiln_library(kiln_worker_device worker LINK kiln_device)
