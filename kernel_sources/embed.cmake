# Writes OUTPUT, a C++ file that holds the text of every .cu and .cuh file below this folder.

file(GLOB_RECURSE files RELATIVE ${CMAKE_CURRENT_LIST_DIR} ${CMAKE_CURRENT_LIST_DIR}/*.cu
     ${CMAKE_CURRENT_LIST_DIR}/*.cuh)
set(entries "")
foreach(file IN LISTS files)
  file(READ ${CMAKE_CURRENT_LIST_DIR}/${file} text)
  string(APPEND entries "{\"${file}\", R\"kiln(${text})kiln\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"kernel_sources/embedded.h\"
std::map<std::string_view, std::string_view> kiln::embedded_files() { return {\n${entries}}; }\n")
