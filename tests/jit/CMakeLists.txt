add_subdirectory(core)
add_subdirectory(compile)
add_subdirectory(store)
add_subdirectory(device)
