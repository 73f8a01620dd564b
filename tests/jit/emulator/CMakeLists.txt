kiln_test(emulator_test
  SOURCES backend_test.cpp differential_test.cpp fault_test.cpp form_values.cpp forms.cpp
          instruction_forms.cpp kernel_test.cpp library_forms.cpp loading_test.cpp rig.cpp
  LIBRARIES kiln_compile kiln_cuda kiln_emulator)
