# Run while installing: copies the shared libraries that `programs` load into `library_dir`, and
# their licence notices, with those of the `compiled_in` packages, into `notice_dir`.

cmake_policy(VERSION 3.22)
set(prefix "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")

# The loader itself lists the whole closure at once; file(GET_RUNTIME_DEPENDENCIES) takes seconds.
list(REMOVE_ITEM programs "")
execute_process(COMMAND ldd ${programs} OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
if(listing MATCHES "([^\t]+) => not found")
  message(FATAL_ERROR "${CMAKE_MATCH_1} is needed by one of ${programs}, but was not found")
endif()
string(REGEX REPLACE " \\(0x[0-9a-f]+\\)" "" listing "${listing}")
string(REGEX MATCHALL "=> [^\n]+" libraries "${listing}")
list(TRANSFORM libraries REPLACE "^=> " "")
list(REMOVE_DUPLICATES libraries)
# The host's own: glibc belongs with its loader, and the driver may need a newer C++ runtime.
list(FILTER libraries EXCLUDE REGEX
     "/(ld-linux[^/]*|lib(c|m|mvec|dl|rt|pthread|resolv|stdc\\+\\+|gcc_s|cuda|nvrtc))\\.so[^/]*$")

# Each is a plain file under the name that the loader asks for, since a wheel cannot hold links.
file(MAKE_DIRECTORY ${prefix}/${library_dir} ${prefix}/${notice_dir})
set(paths)
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} real)
  file(COPY_FILE ${real} ${prefix}/${library_dir}/${name} ONLY_IF_DIFFERENT)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES ${CMAKE_INSTALL_PREFIX}/${library_dir}/${name})
  string(REGEX REPLACE "^/usr/" "/" path ${real})
  list(APPEND paths ${path})
endforeach()

# dpkg knows some files under /lib and others under /usr/lib. Wildcards would take it seconds.
list(TRANSFORM paths PREPEND /usr OUTPUT_VARIABLE usr_paths)
execute_process(COMMAND dpkg-query --search ${paths} ${usr_paths} OUTPUT_VARIABLE owners ERROR_QUIET)
foreach(path IN LISTS paths)
  string(FIND "${owners}" "${path}\n" found)
  if(found EQUAL -1)
    message(WARNING "${path} is from no Debian package. Add its licence notice to ${notice_dir} "
                    "before passing the bundle on.")
  endif()
endforeach()
string(REGEX REPLACE ":[^\n]*\n" ";" owners "${owners}")
set(packages ${owners} ${compiled_in})
list(REMOVE_DUPLICATES packages)
foreach(package IN LISTS packages)
  set(notice /usr/share/doc/${package}/copyright)
  if(NOT EXISTS ${notice})
    message(WARNING "${notice} is missing. Add that notice before passing the bundle on.")
    continue()
  endif()
  file(COPY_FILE ${notice} ${prefix}/${notice_dir}/${package}.txt)
  # Debian's notices point to the common licences in place of quoting them.
  file(READ ${notice} text)
  string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" cited "${text}")
  foreach(licence IN LISTS cited)
    cmake_path(GET licence FILENAME name)
    if(EXISTS ${licence})
      file(COPY_FILE ${licence} ${prefix}/${notice_dir}/${name})
    endif()
  endforeach()
endforeach()
