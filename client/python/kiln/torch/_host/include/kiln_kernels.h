// Defines what jit/source/host_code.h leaves in the place of kernels, launches and device
// variables.
#pragma once

#include <c10/macros/Macros.h>
#include <cuda_runtime.h>

#include <initializer_list>
#include <typeinfo>

namespace kiln::host {

struct Argument {
  const void* data;
  size_t bytes;  // 0 if the parameter has no name, and so no use
};

struct Unnamed {};

// `unit` counts the CUDA sources. `tag` is the mangled name of a class within the kernel.
size_t add_kernel(int unit, const char* tag);
bool add_variable(int unit, const char* name, const volatile void* shadow, size_t bytes);

// For the next kernel that this thread calls. Gives false.
bool configure(dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t stream = nullptr);
void launch(size_t kernel, std::initializer_list<Argument> arguments);

// Set as the library is opened, so every instance of a template is known before any is launched.
template <class Tag, int kUnit>
inline const size_t kKernel = add_kernel(kUnit, typeid(Tag).name());

template <class... T>
void launch_with(size_t kernel, const T&... values) {
  // No named cast takes away __restrict__. NOLINTNEXTLINE(bugprone-sizeof-expression)
  launch(kernel,
         {Argument{(const void*)&values, std::is_same_v<T, Unnamed> ? 0 : sizeof values}...});
}

}  // namespace kiln::host

#define KILN_CUDACC 1
#define KILN_UNNAMED ::kiln::host::Unnamed()
#define KILN_LAUNCH(...) ::kiln::host::configure(__VA_ARGS__) ? (void)0:
#define KILN_KERNEL(...) \
  struct KilnTag {};     \
  ::kiln::host::launch_with(::kiln::host::kKernel<KilnTag, KILN_UNIT>, ##__VA_ARGS__)
#define KILN_VARIABLE(variable, name)                    \
  static const bool C10_ANONYMOUS_VARIABLE(kiln_added) = \
      ::kiln::host::add_variable(KILN_UNIT, name, &(variable), sizeof(variable));

#undef __launch_bounds__
#define __launch_bounds__(...)
#undef __managed__
#define __managed__ Kiln_does_not_support___managed___variables_in_host_code

// The runtime's header has these for nvcc alone.
template <class T>
cudaError_t cudaMemcpyToSymbol(const T& symbol, const void* from, size_t bytes, size_t offset = 0,
                               cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  return cudaMemcpyToSymbol(static_cast<const void*>(&symbol), from, bytes, offset, kind);
}

template <class T>
cudaError_t cudaMemcpyToSymbolAsync(const T& symbol, const void* from, size_t bytes,
                                    size_t offset = 0, cudaMemcpyKind kind = cudaMemcpyHostToDevice,
                                    cudaStream_t stream = nullptr) {
  return cudaMemcpyToSymbolAsync(static_cast<const void*>(&symbol), from, bytes, offset, kind,
                                 stream);
}

template <class T>
cudaError_t cudaMemcpyFromSymbol(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                 cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  return cudaMemcpyFromSymbol(to, static_cast<const void*>(&symbol), bytes, offset, kind);
}

template <class T>
cudaError_t cudaMemcpyFromSymbolAsync(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                      cudaMemcpyKind kind = cudaMemcpyDeviceToHost,
                                      cudaStream_t stream = nullptr) {
  return cudaMemcpyFromSymbolAsync(to, static_cast<const void*>(&symbol), bytes, offset, kind,
                                   stream);
}

template <class T>
cudaError_t cudaGetSymbolAddress(void** address, const T& symbol) {
  return cudaGetSymbolAddress(address, static_cast<const void*>(&symbol));
}

template <class T>
cudaError_t cudaGetSymbolSize(size_t* bytes, const T& symbol) {
  return cudaGetSymbolSize(bytes, static_cast<const void*>(&symbol));
}

template <class... T>
cudaError_t cudaFuncSetCacheConfig(void (*kernel)(T...), cudaFuncCache preference) {
  return cudaFuncSetCacheConfig(reinterpret_cast<const void*>(kernel), preference);
}

template <class... T>
cudaError_t cudaFuncSetSharedMemConfig(void (*kernel)(T...), cudaSharedMemConfig banks) {
  return cudaFuncSetSharedMemConfig(reinterpret_cast<const void*>(kernel), banks);
}

template <class... T>
cudaError_t cudaFuncSetAttribute(void (*kernel)(T...), cudaFuncAttribute attribute, int value) {
  return cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel), attribute, value);
}

template <class... T>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, void (*kernel)(T...)) {
  return cudaFuncGetAttributes(attributes, reinterpret_cast<const void*>(kernel));
}
