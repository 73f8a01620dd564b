kiln_test(emulator_test
  SOURCES arithmetic_forms.cpp backend_test.cpp differential_test.cpp fault_test.cpp form_values.cpp
          forms.cpp kernel_test.cpp library_forms.cpp loading_test.cpp machine_forms.cpp rig.cpp
  LIBRARIES kiln_compile kiln_cuda kiln_emulator)
