// The extension module. client/python/kiln/_launch/native.py has its signatures and their meaning.

#include <bit>
#include <cstdlib>

#include "client/native/calls.h"
#include "jit/core/process/confinement.h"

namespace kiln::native {
namespace {

// Changes with any signature, so that the Python package passes over a module of another release.
constexpr long kInterface = 2;

struct Table {
  PyObject head;
  PlanTable* plans;
  Depends depends;
};

Table& table_in(PyObject* self) { return *reinterpret_cast<Table*>(self); }

Ref none() { return Ref::to(Py_None); }
Ref truth(bool value) { return Ref::to(value ? Py_True : Py_False); }
int device_in(PyObject* number) { return static_cast<int>(integer_of(number)); }

// A function of at least kLeast arguments.
template <size_t kLeast, Ref (*kBody)(PyObject*, Objects)>
PyMethodDef method(const char* name) {
  const auto call = +[](PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
    return answer([&] {
      if (static_cast<size_t>(count) < kLeast) {
        throw error(Code::kInternal, "a call of the launcher lacks arguments");
      }
      return kBody(self, {arguments, static_cast<size_t>(count)});
    });
  };
  return {name, std::bit_cast<PyCFunction>(call), METH_FASTCALL, nullptr};
}

Ref table_run(PyObject* self, Objects given) { return call_plan(*table_in(self).plans, given); }

Ref table_run_unwatched(PyObject* self, Objects given) {
  return call_plan_unwatched(*table_in(self).plans, given);
}

Ref table_run_new(PyObject* self, Objects given) {
  return call_plan(*table_in(self).plans, given.subspan(1), given[0]);
}

Ref table_keep(PyObject* self, Objects given) {
  keep_plan(*table_in(self).plans, given.subspan(1), given[0]);
  return none();
}

Ref table_launch(PyObject* self, Objects given) {
  const Table& table = table_in(self);
  return call_kernel(*table.plans, table.depends, given[0], given[1],
                     given.size() > 2 ? given[2] : nullptr);
}

Ref table_reset(PyObject* self, Objects given) {
  table_in(self).depends = static_cast<Depends>(integer_of(given[0]));
  table_in(self).plans->clear();
  return none();
}

PyObject* new_table(PyTypeObject* type, PyObject* /*arguments*/, PyObject* /*keywords*/) {
  return answer([&] {
    Ref self(PyType_GenericAlloc(type, 0));
    table_in(self.get()).plans = new PlanTable;
    return self;
  });
}

void end_table(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  delete table_in(self).plans;
  PyObject_Free(self);
  Py_DECREF(type);
}

Ref configure(PyObject* /*module*/, Objects given) {
  set_error_maker(Ref::to(given[0]));
  set_synchronous(given[1] == Py_True);
  return none();
}

Ref add_library(PyObject* /*module*/, Objects given) {
  Library::add(given[0]);
  return none();
}

Ref reads(PyObject* /*module*/, Objects given) { return truth(can_read(given)); }

Ref arch(PyObject* /*module*/, Objects given) {
  refuse_if_forked();
  return Ref(
      PyUnicode_FromString(cuda::read_facts(cuda::Driver(), device_in(given[0])).arch().c_str()));
}

Ref outdate(PyObject* /*module*/, Objects /*given*/) {
  PlanTable::outdate_all();
  return none();
}

Ref check(PyObject* /*module*/, Objects given) {
  const std::vector<cuda::Launcher*> all(launchers().begin(), launchers().end());
  const int only_if_alarmed = given.empty() ? -1 : device_in(given[0]);
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i] != nullptr &&
        (given.empty() || (std::cmp_equal(i, only_if_alarmed) && all[i]->alarmed()))) {
      const WithoutGil released;
      all[i]->check();
    }
  }
  return none();
}

Ref read_variables(PyObject* /*module*/, Objects given) {
  cuda::Launcher& launcher = launcher_of(device_in(given[0]));
  const int64_t owner = integer_of(given[1]);
  const cuda::VariableValues values = [&] {
    const WithoutGil released;
    return launcher.read_variables(owner);
  }();
  Ref result(PyDict_New());
  for (const auto& [name, value] : values) {
    const Ref bytes(PyBytes_FromStringAndSize(value.data(), std::ssize(value)));
    if (PyDict_SetItemString(result.get(), name.c_str(), bytes.get()) != 0) {
      throw PythonError();
    }
  }
  return result;
}

Ref set_variable(PyObject* /*module*/, Objects given) {
  launcher_of(device_in(given[0]))
      .set_variables(integer_of(given[1]),
                     {{std::string(text_of(given[2])), std::string(bytes_of(given[3]))}});
  return none();
}

Ref release(PyObject* /*module*/, Objects given) {
  for (cuda::Launcher* launcher : launchers()) {
    if (launcher != nullptr) {
      launcher->release(integer_of(given[0]));
    }
  }
  return none();
}

// Python ignores an exception at exit. This runs once it has flushed its files and finalised.
Ref fail_at_exit(PyObject* /*module*/, Objects /*given*/) {
  Py_AtExit([] { std::exit(EXIT_FAILURE); });
  return none();
}

std::vector<std::filesystem::path> paths_in(PyObject* tuple) {
  std::vector<std::filesystem::path> paths(size_of_tuple(tuple));
  for (size_t i = 0; i < paths.size(); ++i) {
    paths[i] = bytes_of(item_of(tuple, static_cast<Py_ssize_t>(i)));
  }
  return paths;
}

Ref confine(PyObject* /*module*/, Objects given) {
  forbid_network_and_new_groups();
  if (!landlock_available()) {
    return truth(false);
  }
  confine_to({.readable = paths_in(given[0]),
              .writable = paths_in(given[1]),
              .scratch = bytes_of(given[2])});
  return truth(true);
}

Ref make_module() {
  static std::array functions{method<2, configure>("configure"),
                              method<1, add_library>("add_library"),
                              method<0, reads>("reads"),
                              method<1, arch>("arch"),
                              method<0, outdate>("outdate"),
                              method<0, check>("check"),
                              method<2, read_variables>("read_variables"),
                              method<4, set_variable>("set_variable"),
                              method<1, release>("release"),
                              method<0, fail_at_exit>("fail_at_exit"),
                              method<3, confine>("confine"),
                              PyMethodDef{}};
  static std::array methods{method<0, table_run>("run"),
                            method<0, table_run_unwatched>("run_unwatched"),
                            method<1, table_run_new>("run_new"),
                            method<1, table_keep>("keep"),
                            method<2, table_launch>("launch"),
                            method<1, table_reset>("reset"),
                            PyMethodDef{}};
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "_launcher", nullptr, -1, functions.data()};
  std::array slots{PyType_Slot{Py_tp_new, reinterpret_cast<void*>(new_table)},
                   PyType_Slot{Py_tp_dealloc, reinterpret_cast<void*>(end_table)},
                   PyType_Slot{Py_tp_methods, methods.data()}, PyType_Slot{}};
  PyType_Spec table{"kiln._launcher.Table", sizeof(Table), 0, Py_TPFLAGS_DEFAULT, slots.data()};

  Ref module(PyModule_Create(&definition));
  if (PyModule_AddObjectRef(module.get(), "Table", Ref(PyType_FromSpec(&table)).get()) != 0 ||
      PyModule_AddIntConstant(module.get(), "INTERFACE", kInterface) != 0) {
    throw PythonError();
  }
  return module;
}

}  // namespace
}  // namespace kiln::native

PyMODINIT_FUNC PyInit__launcher() { return kiln::native::answer(kiln::native::make_module); }
