// Keeps a library's kernels and variables, and has the CUDA runtime's calls that name one. The real
// runtime could not take those, as it knows nothing of code that NVRTC compiled.

#include <cxxabi.h>

#include <cstdlib>
#include <string>
#include <utility>

#include "runtime.h"

namespace kiln::host {
namespace {

struct Added {
  std::vector<std::pair<int, const char*>> kernels;
  std::vector<Variable> variables;
};

Added& added() {
  static Added all;
  return all;
}

// A launch's arguments may hold other launches.
thread_local std::vector<Geometry> configured;

struct Identity {
  size_t kernel = SIZE_MAX;
  std::vector<Argument> arguments;
};

thread_local Identity* asking = nullptr;

// A stub only takes its parameters' addresses, so it can be called with none to say which it is.
Identity identify(const void* stub) {
  Identity identity;
  asking = &identity;
  reinterpret_cast<void (*)()>(const_cast<void*>(stub))();
  asking = nullptr;
  if (identity.kernel == SIZE_MAX) {
    throw std::runtime_error("a call of the CUDA runtime was given a function that is no kernel");
  }
  return identity;
}

const bool* is_watched = nullptr;

void run_unless_held_back(size_t kernel, const Geometry& geometry, const Argument* arguments,
                          size_t count) {
  if (!*is_watched) {
    return run(kernel, geometry, arguments, count);
  }
  if (ask("before_launch", "kk", kernel, geometry.stream).get() == Py_True) {
    run(kernel, geometry, arguments, count);
    ask("after_launch", "kk", kernel, geometry.stream);
  }
}

cudaError_t launch_by_address(const void* stub, const Geometry& geometry, void** values) {
  Identity identity = identify(stub);
  for (size_t i = 0; i < identity.arguments.size(); ++i) {
    identity.arguments[i].data = values[i];
  }
  run_unless_held_back(identity.kernel, geometry, identity.arguments.data(),
                       identity.arguments.size());
  return cudaSuccess;
}

// These two throw where CUDA would return an error that programs seldom check.
const Variable& variable_at(const void* shadow) {
  for (const Variable& variable : added().variables) {
    if (variable.shadow == shadow) {
      return variable;
    }
  }
  throw std::runtime_error("a symbol was given that is no __constant__ or __device__ variable");
}

char* place_in(const void* shadow, size_t offset, size_t bytes) {
  const Variable& variable = variable_at(shadow);
  if (offset > variable.bytes || bytes > variable.bytes - offset) {
    throw std::runtime_error("cannot copy " + std::to_string(bytes) + " bytes at offset " +
                             std::to_string(offset) + " of " + variable.name + ", which has " +
                             std::to_string(variable.bytes));
  }
  const auto index = static_cast<size_t>(&variable - added().variables.data());
  return static_cast<char*>(address_on_device(index, variable)) + offset;
}

}  // namespace

size_t add_kernel(int unit, const char* tag) {
  added().kernels.emplace_back(unit, tag);
  return added().kernels.size() - 1;
}

bool add_variable(int unit, const char* name, const volatile void* shadow, size_t bytes) {
  added().variables.push_back({unit, name, const_cast<void*>(shadow), bytes});
  return true;
}

void announce_kernels() {
  is_watched = static_cast<const bool*>(PyLong_AsVoidPtr(ask("watched_flag", "").get()));
  for (const auto& [unit, tag] : added().kernels) {
    const std::unique_ptr<char, void (*)(void*)> name(
        abi::__cxa_demangle(tag, nullptr, nullptr, nullptr), std::free);
    ask("add_kernel", "iss", unit, tag, name ? name.get() : tag);
  }
  for (const auto& [unit, name, shadow, bytes] : added().variables) {
    ask("add_variable", "iskk", unit, name, shadow, bytes);
  }
}

size_t kernel_at(const void* stub) { return identify(stub).kernel; }

bool configure(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  configured.push_back({grid, block, shared_bytes, stream, false});
  return false;
}

void launch(size_t kernel, std::initializer_list<Argument> arguments) {
  if (asking != nullptr) {
    *asking = {kernel, arguments};
    return;
  }
  if (configured.empty()) {
    throw std::runtime_error("a kernel was called without <<<grid, block>>>");
  }
  const Geometry geometry = configured.back();
  configured.pop_back();
  run_unless_held_back(kernel, geometry, arguments.begin(), arguments.size());
}

}  // namespace kiln::host

using kiln::host::launch_by_address, kiln::host::place_in;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** values, size_t shared,
                             cudaStream_t stream) {
  return launch_by_address(stub, {grid, block, shared, stream, false}, values);
}

cudaError_t cudaLaunchCooperativeKernel(const void* stub, dim3 grid, dim3 block, void** values,
                                        size_t shared, cudaStream_t stream) {
  return launch_by_address(stub, {grid, block, shared, stream, true}, values);
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  return cudaMemcpy(place_in(symbol, offset, bytes), from, bytes, kind);
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes,
                                    size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  return cudaMemcpyAsync(place_in(symbol, offset, bytes), from, bytes, kind, stream);
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind) {
  return cudaMemcpy(to, place_in(symbol, offset, bytes), bytes, kind);
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return cudaMemcpyAsync(to, place_in(symbol, offset, bytes), bytes, kind, stream);
}

cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  *address = place_in(symbol, 0, 0);
  return cudaSuccess;
}

cudaError_t cudaGetSymbolSize(size_t* bytes, const void* symbol) {
  *bytes = kiln::host::variable_at(symbol).bytes;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* stub,
                                                          int threads, size_t shared) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, stub, threads, shared, 0);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* stub,
                                                                   int threads, size_t shared,
                                                                   unsigned /*flags*/) {
  const kiln::host::Gil held;
  const auto answer =
      kiln::host::ask("occupancy", "kik", kiln::host::kernel_at(stub), threads, shared);
  *blocks = static_cast<int>(PyLong_AsLong(answer.get()));
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* stub) {
  const kiln::host::Gil held;
  *attributes = {};
  PyArg_ParseTuple(kiln::host::ask("attributes", "k", kiln::host::kernel_at(stub)).get(), "ikiki",
                   &attributes->maxThreadsPerBlock, &attributes->sharedSizeBytes,
                   &attributes->numRegs, &attributes->localSizeBytes,
                   &attributes->maxDynamicSharedSizeBytes);
  return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void* stub, cudaFuncAttribute attribute, int value) {
  const kiln::host::Gil held;
  const auto status =
      kiln::host::ask("set_attribute", "kii", kiln::host::kernel_at(stub), attribute, value);
  return static_cast<cudaError_t>(PyLong_AsLong(status.get()));
}

// Hints, which change no result.
cudaError_t cudaFuncSetCacheConfig(const void* /*stub*/, cudaFuncCache /*preference*/) {
  return cudaSuccess;
}

cudaError_t cudaFuncSetSharedMemConfig(const void* /*stub*/, cudaSharedMemConfig /*banks*/) {
  return cudaSuccess;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
