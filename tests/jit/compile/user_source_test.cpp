// Source with host code in it, through a real compiler.

#include "jit/compile/pool/compiler_pool.h"
#include "jit/compile/specialise.h"
#include "jit/compile/user_options.h"
#include "tests/support/matchers.h"
#include "tests/support/scratch_folder.h"

namespace kiln {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::UnorderedElementsAre;

struct Pasted {
  std::string text;
  Headers headers;
  Constants constants;
  std::vector<std::string> kernels;
  std::vector<std::string> options;
  std::string name = "k.cu";
  std::string arch = "compute_80";
};

CompilerPool& compilers() {
  static Spawner spawner;
  static CompilerPool pool(spawner, find_toolkit(), {.processes = 1});
  return pool;
}

Image compile(const Pasted& given) {
  return compilers().compile(
      specialise({std::make_shared<Source>(given.name, given.text, given.headers), given.constants,
                  given.kernels, filter_user_options(given.options), true},
                 given.arch),
      {});
}

std::vector<std::string> kernels_of(const Pasted& given) {
  std::vector<std::string> names;
  for (const ImageKernel& kernel : compile(given).kernels) {
    names.push_back(kernel.name);
  }
  return names;
}

std::string log_of(const Pasted& given) {
  try {
    const Image image = compile(given);
    return image.log + image.code + image.source;
  } catch (const Error& failure) {
    return failure.what();
  }
}

TEST(UserSource, LosesItsHostCodeAndSaysWhatThatWas) {
  const Image image = compile({.text = R"(#include <torch/extension.h>
#include <cmath>
#include "wrap.h"
using namespace torch::indexing;
static cublasHandle_t handle = nullptr;
struct Shape {
  int rows;
  std::string str() const { return std::to_string(rows); }
  __device__ int twice() const { return 2 * rows; }
};
__global__ void scale(float* x, Shape shape) { x[shape.twice()] *= kGain; }
torch::Tensor scale_cuda(torch::Tensor x) {
#pragma omp parallel for
  for (int i = 0; i < 2; ++i) scale<<<1, 1>>>(x.data_ptr<float>(), {});
  return x;
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("scale", &scale_cuda, "}"); })",
                               .headers = {{"wrap.h",
                                            "constexpr float kGain = 2;\n"
                                            "class Cache { std::vector<int> sizes; };"}}});
  std::vector<std::string> dropped;
  dropped.reserve(image.dropped.size());
  for (const DroppedCode& code : image.dropped) {
    dropped.push_back(fmt::format("{}:{}-{} {}", code.file, code.line, code.last_line, code.what));
  }
  EXPECT_THAT(dropped, ElementsAre("k.cu:1-1 include torch/extension.h", "wrap.h:2-2 type Cache",
                                   "k.cu:4-4 using namespace indexing", "k.cu:5-5 variable handle",
                                   "k.cu:8-8 function Shape::str", "k.cu:12-16 function scale_cuda",
                                   "k.cu:17-17 macro PYBIND11_MODULE"));
  EXPECT_EQ(image.kernel("scale").parameters.size(), 2);
  EXPECT_EQ(image.log, "");
}

TEST(UserSource, KeepsKernelsWhereverTheyHide) {
  EXPECT_THAT(kernels_of({.text = R"(
#ifdef __CUDACC__
#define BOTH __host__ __device__
#define EXPORT extern "C"
#else
#define BOTH
#define EXPORT
#endif
#define OP(name, symbol)                                                        \
  __global__ void name##_kernel(float* x) { *x = square(*x) symbol kStep_##name; } \
  void name(at::Tensor x) { name##_kernel<<<1, 1>>>(x.data_ptr<float>()); }
#define BIND(name) void bind_##name(py::module& m) { m.def(#name, &name); }
BOTH float square(float x) { return x * x; }
constexpr float kStep_add = 1, kStep_mul = 2;
OP(add, +) BIND(add)
OP(mul, *);
REGISTER_OPERATOR(add)
namespace outer { namespace { void wait() { cudaDeviceSynchronize(); } }
extern "C" {
#if defined(WIDE)
void launch(long n) {
#else
void launch(int n) {
#endif
  add_kernel<<<n, 1>>>(nullptr);
}
__global__ void __launch_bounds__(128) plain(int* x) { *x = [] __device__() { return 1; }(); }
} }
#if 0
it's not code {
#endif
EXPORT void finish();
template <class T, int N = (4 > 2)> struct Box { Box(T t) : v{t} {} T v; __device__ T get(); };
template <class T, int N> T Box<T, N>::get() { return v; }
__global__ void boxed(Box<int> box, int* x) { *x = box.get(); })"}),
              UnorderedElementsAre("add_kernel", "mul_kernel", "plain", "boxed"));
}

TEST(UserSource, KeepsTheTypesAndConstantsThatDeviceCodeNames) {
  EXPECT_EQ(compile({.text = R"(
constexpr int divide_up(int a, int b) { return (a + b - 1) / b; }
const int kThreads(96), kWarps = divide_up(kThreads, 32);
enum Mode { kSum, kMean = 7 };
typedef struct { float x, y; } Point;
template <class T> struct Traits { using Sum = T; };
template <> struct Traits<char> { using Sum = int; static constexpr auto kType = at::kChar; };
template <> struct Traits<c10::Float8_e4m3fn> { using Sum = float; };
struct Negate { static constexpr int kSign = -1; };
static_assert(kWarps == 3 && sizeof(Traits<char>::Sum) == 4 && kMean == 7 && sizeof(Point) == 8);
template <class Op> __global__ void apply(int* x) { *x *= Op::kSign; })",
                     .kernels = {"apply<Negate>"}})
                .kernels.size(),
            1);
}

TEST(UserSource, IsNotMisledByHostNamesThatKernelsUseForTheirOwnVariables) {
  EXPECT_THAT(kernels_of({.text = R"(
int count_threads();
const int threads = count_threads();
const int rank = MPI_RANK_OF(MPI_COMM_WORLD);
static const auto options = torch::TensorOptions();
struct plan { fftw_plan inner; };
float sigmoid(torch::Tensor x);
__device__ float sigmoid(float x) { return x; }
__device__ int at(int x) { return x; }
__global__ void k(float* x, int threads, int rank, int options, int plan, int half) {
  *x = sigmoid(at(threads + rank + options + plan + half));
})"}),
              ElementsAre("k"));
}

TEST(UserSource, HasErrorsInDeviceCodeReportedWhereTheyAre) {
  const std::string host = "#include <vector>\r\nvoid f(std::vector<int>) {\r\n}\r\n";
  const auto expect_log = [&](const std::string& text, const std::string& words) {
    EXPECT_THAT([&] { compile({.text = host + text}); }, Refuses(words)) << text;
  };
  expect_log("void g() {} __global__ void k(int* x) { *x = y; }",
             "k.cu(4): error: identifier \"y\" is undefined");
  expect_log("struct P { flaot x; };\n__global__ void k(P p) {}",
             "k.cu(4): error: identifier \"flaot");
  expect_log("struct P { std::vector<int> v; };\n__global__ void k(P p) {}", "k.cu(4): error");
  expect_log(
      "const int N = 1;\nnamespace a { const int N = M;\n__global__ void k(int* x) { *x = N; } }",
      "k.cu(5): error: identifier \"M\"");
  expect_log("static_assert(sizeof(int) == 3);", "k.cu(4): error: static assertion failed");
  expect_log("__globl__ void k(int* x) { x[threadIdx.x] = 1; }", "k.cu(4): error");
  expect_log("void g() {\n__global__ void k() {}", "error");
  expect_log("#include \"forgotten.h\"", "cannot open source file \"forgotten.h\"");
  expect_log("int twice(int x) { return 2 * x; }\n__global__ void k(int* x) { *x = twice(1); }",
             "k.cu(4): note: function twice was dropped as host code");
  expect_log("#include <fused/half.h>\n__global__ void k(fused::half_t*) {}",
             "k.cu(4): note: <fused/half.h> was dropped");
  expect_log("#include <thrust/sort.h>\n__global__ void k(int* x) { thrust::sort(x, x + 2); }",
             "k.cu(4): note: <thrust/sort.h> was dropped");
  expect_log("#include <algorithm>\n__global__ void k(int* x) { std::sort(x, x + 2); }",
             "k.cu(4): note: <algorithm> was dropped");
  EXPECT_THAT(log_of({.text = host + "__global__ void k(int* x) { *x = y; }"}),
              Not(HasSubstr("was dropped")));
}

TEST(UserSource, IsRefusedPastTheLimitOfNesting) {
  const auto nested = [](const std::string& open, const std::string& inner,
                         const std::string& close, int depth) {
    std::string opens;
    std::string closes;
    for (int level = 0; level < depth; ++level) {
      opens += open;
      closes += close;
    }
    return opens + inner + closes;
  };
  const std::string kernel = "__global__ void k() {}";
  const auto texts = [&](int depth) {
    return std::vector{
        nested("namespace a {", kernel, "}", depth),
        "namespace " + nested("a::", "a", "", depth) + " {" + kernel + "}",
        "#define OPEN namespace a {\n#define CLOSE }\n" + nested("OPEN ", kernel, " CLOSE", depth),
        "__global__ void k(int* x) { *x = " + nested("(", "1", ")", depth) + "; }",
        "template <class> struct A {};\n__global__ void k() { " + nested("A<", "int", ">", depth) +
            " a; }",
        nested("#if 1\n", kernel, "\n#endif", depth)};
  };
  for (const std::string& text : texts(16'000)) {
    EXPECT_THAT([&] { compile({.text = text}); }, Refuses("nest more than 256 deep"))
        << text.substr(0, 60);
  }
  for (const std::string& text : texts(100)) {
    EXPECT_EQ(compile({.text = text}).kernels.size(), 1) << text.substr(0, 60);
  }
  Headers chain;
  for (int i = 0; i < 200; ++i) {
    chain[fmt::format("{}.h", i)] = fmt::format("#include \"{}.h\"", i + 1);
  }
  EXPECT_THAT([&] { compile({.text = "#include \"0.h\"", .headers = chain}); },
              Refuses("#includes nest more than 100 deep"));
}

TEST(UserSource, MayUseTheExtensionsThatNvccTakesFromGcc) {
  EXPECT_THAT(kernels_of({.text = R"(
struct Tile { int rows, columns; };
static __inline__ __device__ float2 both(float x) { return (float2){x, x}; }
__global__ void k(float2* x, long n) {
  register Tile tile = {.rows = 1, .columns = 2};
  typeof(n) high = static_cast<__int128>(n) * n >> 64;
  __asm__ __volatile__("" ::: "memory");
  x[high] = both(tile.columns);
})"}),
              ElementsAre("k"));
}

TEST(UserSource, MayHaveBeenPastedFromAnywhere) {
  for (const char* text :
       {"\xEF\xBB\xBF// 中文\r\n__global__\u00A0void\u3000k()\u200B {}\r\n",
        "// old\r#define K k\r__global__ void K() {}\r",
        "// GBK: \xD6\xD0\xD5\x5C\n__global__ void k() {}",
        "// GBK, half of it like UTF-8: \xD6\xD0\x95\x5C\r\n__global__ void k() {}",
        "// Shift-JIS: \x95\x5C\n__global__ void k() {}",
        "/* Windows-1251: \xFF */ __global__ void k() {}",
        ("static_assert(sizeof \"d\xE9"
         "but\" == 6 && '\xE9' == char(0xE9));"
         "__global__ void k() {}")}) {
    EXPECT_THAT(kernels_of({.text = text}), ElementsAre("k")) << text;
  }
}

// The values are IEEE 754's and the C standard's.
TEST(SuppliedHeaders, GiveTheStandardLibraryWithoutAnInclude) {
  EXPECT_EQ(compile({.text = R"(
template <class T> using L = std::numeric_limits<T>;
template <class A, class B> constexpr bool same = std::is_same<A, B>::value;
static_assert(same<int64_t, long> && same<std::uint64_t, size_t> && same<uint, uint32_t>);
static_assert(FLT_MAX == 3.40282347e38f && FLT_MIN == 1.17549435e-38f && FLT_EPSILON == 1.1920929e-7f);
static_assert(DBL_MAX == 1.7976931348623157e308 && DBL_MIN == 2.2250738585072014e-308);
static_assert(L<double>::epsilon() == 2.220446049250313e-16 && L<float>::lowest() == -FLT_MAX);
static_assert(L<float>::infinity() > FLT_MAX && -INFINITY < -DBL_MAX && M_PI == 3.141592653589793);
static_assert(L<int>::min() == -2147483648L && L<uint8_t>::max() == 255 && L<int8_t>::min() == -128);
static_assert(L<const int64_t>::max() == INT64_MAX && L<size_t>::max() + 1 == 0 && L<bool>::max());
static_assert(std::min(3, 2) == 2 && std::max<long>(1, 5L) == 5 && std::max({1, 9, 4}) == 9);
static_assert(std::clamp(7, 0, 5) == 5 && std::make_pair(1, 2.5).second == 2.5);
static_assert(std::array<int, 3>{4, 5, 6}[2] == 6 && std::plus<int>()(2, 3) == 5);
static_assert(same<std::make_index_sequence<2>, std::index_sequence<0, 1>>);
static_assert(same<std::decay_t<const int&>, int> && same<std::decay_t<int (&)[2]>, int*>);
static_assert(same<std::make_unsigned_t<short>, unsigned short> && same<std::make_signed_t<size_t>, long>);
static_assert(std::is_unsigned_v<uint16_t> && !std::is_integral_v<float> && std::is_signed_v<float>);
static_assert(std::is_convertible_v<int, float> && !std::is_convertible_v<int*, float>);
static_assert(same<decltype(std::exp(1.f)), float> && same<decltype(sqrt(2)), double>);
static_assert(same<decltype(pow(2.f, 2.0)), double> && same<decltype(std::fmax(1.f, 2.f)), float>);
static_assert(offsetof(float4, z) == 8 && CUDA_VERSION >= 12000);
using namespace std; using namespace std::chrono_literals;
__global__ void k(float* x, int64_t n) {
  swap(x[0], x[1]);
  x[2] = isnan(*x) ? NAN : max(abs(*x), CUDART_PI_F) + min(n, 4L) + log2(n) + pow(*x, 2);
  assert(n > 0);
})"})
                .log,
            "");
}

TEST(SuppliedHeaders, GiveWhatKernelsTakeFromPyTorch) {
  const std::vector<std::string> kernels{"k<at::Half>", "k<c10::BFloat16>", "k<double>",
                                         "k<int64_t>"};
  EXPECT_EQ(compile({.text = R"(
template <class T> using L = std::numeric_limits<T>;
static_assert(L<at::Half>::max().x == 0x7bff && L<at::Half>::epsilon().x == 0x1400);
static_assert(L<at::BFloat16>::infinity().x == 0x7f80 && L<at::BFloat16>::epsilon().x == 0x3c00);
static_assert(std::is_same_v<at::acc_type<at::Half, true>, float>);
static_assert(std::is_same_v<decltype(at::Half() * 2), at::Half>);
static_assert(std::is_same_v<decltype(0.5 + at::Half()), double>);
static_assert(sizeof(torch::PackedTensorAccessor32<float, 2>) == 24);
__device__ void atomicAdd(float3* own, float3 overload);
template <class T>
__global__ void k(torch::PackedTensorAccessor32<T, 2, torch::RestrictPtrTraits> a, T* y) {
  CUDA_KERNEL_LOOP(i, a.size(0)) {
    T v = a[i][1];
    at::acc_type<T, true> sum = 0;
    sum += v;
    v *= -v + T(1) / 2;
    gpuAtomicAdd(y, v > 0 && v != __ldg(y) ? v : static_cast<T>(exp(v) + sum));
  }
})",
                     .kernels = kernels})
                .kernels.size(),
            kernels.size());
}

TEST(SuppliedHeaders, YieldToTheSourcesOwnDefinitions) {
  EXPECT_EQ(compile({.text = R"(
typedef unsigned long long uint64_t;
constexpr float M_PI = 3;
#define FLT_MAX 1e38f
#ifdef _WIN32
#define INFINITY 0
#endif
namespace std { template <class T> struct numeric_limits { static constexpr int own = 1; }; }
__device__ half operator+(const half& a, const half& b) { return __hadd(a, b); }
__global__ void k(half* h, uint64_t* x) {
  *h = *h + *h;
  *x = M_PI + FLT_MAX / INFINITY + std::numeric_limits<int>::own;
})"})
                .log,
            "");
}

TEST(SuppliedHeaders, IncludeTheToolkitsLibraries) {
  EXPECT_THAT(compile({.text = R"(
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/cub.cuh>
#include <cuda/barrier>
#include <cuda_pipeline.h>
#include <mma.h>
namespace cg = cooperative_groups;
using namespace nvcuda;
__global__ void k(float* x, half* h, int64_t n, CUtensorMap map) {
  __shared__ cuda::barrier<cuda::thread_scope_block>* barrier;
  __shared__ cub::BlockReduce<float, BLOCK_THREADS>::TempStorage storage;
  __shared__ float staged;
  __pipeline_memcpy_async(&staged, x, 4);
  x[0] = cub::BlockReduce<float, BLOCK_THREADS>(storage).Reduce(staged, cub::Max());
  x[1] = cg::reduce(cg::tiled_partition<32>(cg::this_thread_block()), FLT_MAX, cg::plus<float>());
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
  wmma::load_matrix_sync(a, h, std::min(n, 16L) + max(n, 0L) % INT_MAX);
  *h = a.x[0];
})",
                       .constants = {{"BLOCK_THREADS", "64"}}})
                  .code,
              AllOf(HasSubstr("cp.async"), HasSubstr("wmma.load"), HasSubstr("shfl.sync")));
}

TEST(SuppliedHeaders, IncludeCurandWhereTheToolkitHasIt) {
  if (!std::filesystem::exists(compilers().toolkit().headers / "curand_kernel.h")) {
    GTEST_SKIP() << "this toolkit has no cuRAND";
  }
  EXPECT_THAT(kernels_of({.text = R"(#include <curand_kernel.h>
__global__ void k(float* x, uint64_t seed) {
  curandStatePhilox4_32_10_t state;
  curand_init(seed, 0, 0, &state);
  *x = curand_uniform(&state);
})"}),
              ElementsAre("k"));
}

TEST(UserConstants, ReachTemplateParametersOfTheSameName) {
  const Image image = compile({.text = R"(
struct Pair { int a, b; };
template <class T, int TILE = 16> __global__ void k(T* x) {}
__global__ void plain(int* x) { static_assert(TILE == 48 && OTHER == 5); })",
                               .constants = {{"TILE", "48"}, {"T", "Pair"}},
                               .kernels = {"k<T, TILE>", "k<float>"},
                               .options = {"-DTILE=1 -D OTHER=5"}});
  EXPECT_EQ(image.kernel("k<T, TILE>").symbol, "_Z1kI4PairLi48EEvPT_");
  EXPECT_EQ(image.kernel("k<float>").symbol, "_Z1kIfLi48EEvPT_");
  EXPECT_THAT(image.dropped, ElementsAre());
}

TEST(UserConstants, MayBeTypesAndMaySetUpTheToolkit) {
  for (const std::string own : {"", "using ACC = float;", "typedef float ACC;", "#define ACC float",
                                "namespace a { using ACC = float; } using namespace a;"}) {
    EXPECT_EQ(compile({.text = own + "\n__global__ void k() { static_assert(sizeof(ACC) == 2); }",
                       .constants = {{"ACC", "at::Half"}}})
                  .log,
              "");
  }
  Pasted given{.text = "__global__ void k(half* x) { assert(x); *x = *x + *x; }"};
  EXPECT_THAT(compile(given).code, HasSubstr("__assertfail"));
  given.constants = {{"NDEBUG", "1"}};
  EXPECT_THAT(compile(given).code, Not(HasSubstr("__assertfail")));
  given.constants = {{"__CUDA_NO_HALF_OPERATORS__", "1"}, {"__CUDA_NO_HALF_CONVERSIONS__", "1"}};
  EXPECT_THAT([&] { compile(given); }, Refuses("no operator"));
}

TEST(UserOptions, AreSeenByTheSourceAsUnderNvcc) {
  const std::string designated = "struct P { int a; }; __device__ P p = {.a = 1};";
  for (const auto& [options, text] : std::vector<std::pair<std::string, std::string>>{
           {"-std=c++11", "static_assert(__cplusplus == 201103 && std::is_void_v<void>);"},
           {"-std=c++20 -std=c++14", "static_assert(__cplusplus == 201402);"},
           {"-std=c++14 -std=c++20", "static_assert(__cplusplus == 202002);" + designated},
           {"-std=c++17", "static_assert(__cplusplus == 201703);" + designated},
           {"--expt-relaxed-constexpr", "static_assert(__CUDACC_RELAXED_CONSTEXPR__);"},
           {"-Xcompiler -fPIC,-DN=3", "static_assert(N == 3);"}}) {
    EXPECT_EQ(compile({.text = text, .options = {options}}).log, "") << options;
  }
}

TEST(UserSource, IsHeldToARealCardsLimitsOnTheEmulator) {
  const std::string tile = R"(__global__ void tile(float* x) {
  __shared__ float staged[N];
  staged[threadIdx.x] = *x;
  __syncthreads();
  *x = staged[1];
})";
  const std::string for_hopper =
      R"(__global__ void elect() { asm volatile("barrier.cluster.arrive;"); })";
  for (const std::string& text : {tile, tile + for_hopper}) {
    const Image image = compile({.text = text, .constants = {{"N", "12288"}}});
    EXPECT_THAT(image.code, HasSubstr(".target sm_80"));
    EXPECT_EQ(image.kernel("tile").shared_bytes, 48 << 10);
    EXPECT_GT(image.kernel("tile").registers, 0);
    EXPECT_THAT([&] { compile({.text = text, .constants = {{"N", "16384"}}}); },
                Refuses("too much shared data (65536 bytes, 49152 max)"));
  }
  const std::string table =
      "__constant__ float c[20000]; __global__ void k(float* x, int i) { *x = c[i]; }";
  EXPECT_THAT([&] { compile({.text = table}); }, Refuses("constant data (80000 bytes"));
}

TEST(UserOptions, TakeEffect) {
  Pasted given{
      .text = R"(__global__ void k(float* x) {
                           asm volatile("wgmma.fence.sync.aligned;");
                           *x = sinf(*x);
                         })",
      .options = {"-O3 --use_fast_math", "-Xptxas", "-O2,-v", "--maxrregcount", "64", "-lineinfo"},
      .arch = "sm_90"};
  EXPECT_THAT([&] { compile(given); }, Refuses("wgmma"));
  given.options.emplace_back("-gencode=arch=compute_90a,code=sm_90a");
  EXPECT_THAT(compile(given).ptx, AllOf(HasSubstr(".target sm_90a"), HasSubstr("sin.approx")));
}

TEST(UserSource, CannotSeeAFileByAnySpelling) {
  if (!compilers().confined()) {
    GTEST_SKIP() << "this kernel has no Landlock";
  }
  const ScratchFolder folder;
  // Whether it is read as code or quoted in the log, the word shows.
  const std::string path = folder.write("secret.h", "__global__ void hunter2() { int unused; }\n");
  const std::string quoted = '"' + path + '"';
  const std::string climb = "../../../../../../../../../../../.." + path;
  const std::vector<std::string> texts{
      "#include " + quoted,
      "#include <" + path + ">",
      "#include <" + climb + ">",
      "#include <cuda/" + climb + ">\nnamespace c = cuda;\n__global__ void k(c::x) {}",
      "#include \"/proc/self/root" + path + '"',
      "#include_next " + quoted,
      "#import " + quoted,
      "%:include " + quoted,
      "#inc\\\nlude /**/ " + quoted,
      "#define FILE " + quoted + "\n#include FILE",
      "#if __has_include(" + quoted + ")\n#include " + quoted + "\n#endif",
      "__device__ char text[] = {\n#embed " + quoted + "\n};",
      "#line 1 " + quoted + "\n__global__ void k() { nonsense; }",
      "#line 1 " + quoted + "\n__global__ void k(int* x) { int unused; *x = 1; }",
      "# 1 " + quoted + "\n__global__ void k() { nonsense; }",
      "_Pragma(\"GCC dependency \\\"" + path + "\\\"\") __global__ void k() {}",
      "_Pragma(\"include \\\"" + path + "\\\"\") __global__ void k() {}",
  };
  std::vector<Pasted> attempts;
  attempts.reserve(texts.size());
  for (const std::string& text : texts) {
    attempts.push_back({.text = text});
  }
  const std::string wrong = "__global__ void k() { nonsense; }";
  attempts.insert(attempts.end(),
                  {{.text = wrong, .name = path},
                   {.text = "#include " + quoted, .headers = {{path, wrong}}},
                   {.text = "#include \"a.h\"", .headers = {{"a.h", "#include " + quoted}}},
                   {.text = "#include FILE", .constants = {{"FILE", quoted}}},
                   {.text = "#include FILE", .options = {"-DFILE=" + quoted}},
                   {.text = "#include _FILE", .options = {"-D_FILE=" + quoted}},
                   {.constants = {{"A", "\n#include " + quoted}}},
                   {.text = "__global__ void k() {}", .kernels = {"k\n#include " + quoted + "\n"}},
                   {.options = {"--pre-include=" + path}},
                   {.options = {"-Xptxas", "--options-file=" + path}},
                   {.text = "__global__ void k() { asm(\".file 9 \\\"" + path +
                            "\\\"\\n.loc 9 1 1\\nbad;\"); }",
                    .options = {"-lineinfo"},
                    .arch = "sm_80"}});
  for (const Pasted& given : attempts) {
    const std::string seen = log_of(given);
    EXPECT_THAT(seen, AllOf(Not(HasSubstr("hunter2")), Not(HasSubstr("104, 117, 110"))))
        << given.text;
  }
  // The same text does show when it is the caller's own.
  EXPECT_THAT(log_of({.text = "#include \"a.h\"", .headers = {{"a.h", file_content(path)}}}),
              HasSubstr("hunter2"));
}

TEST(UserSource, HasItsLogCutShortAndIsToldSo) {
  std::string text;
  for (int line = 0; line < 400; ++line) {
    text.append("#warning ").append(1000, 'w').append("\n");
  }
  const std::string log = compile({.text = text}).log;
  EXPECT_LT(log.size(), 300'000);
  EXPECT_THAT(log.substr(log.size() - 100), HasSubstr("more bytes of log dropped"));
}

}  // namespace
}  // namespace kiln
