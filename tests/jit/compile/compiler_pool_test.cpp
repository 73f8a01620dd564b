#include "jit/compile/pool/compiler_pool.h"

#include "tests/support/matchers.h"
#include "tests/support/scratch_folder.h"

namespace kiln {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const CompileJob kTrivial{.source = "__global__ void k(int* x) { *x = 1; }", .arch = "sm_90"};

// Expands to 10^12 statements.
CompileJob endless_job() {
  std::string source = "#define M0 ++*x;\n";
  for (int level = 1; level <= 12; ++level) {
    source += fmt::format("#define M{1} M{0} M{0} M{0} M{0} M{0} M{0} M{0} M{0} M{0} M{0}\n",
                          level - 1, level);
  }
  return {.source = source + "__global__ void k(volatile int* x) { M12 }", .arch = "sm_90"};
}

class Compilers : public testing::Test {
 protected:
  CompilerPool& pool(const CompilerLimits& limits = {}) {
    return pool_.emplace(spawner_, find_toolkit(), limits);
  }

 private:
  Spawner spawner_;
  std::optional<CompilerPool> pool_;
};

TEST_F(Compilers, GiveACubinWithEachKernelsResources) {
  const Image image = pool().compile({.source = R"(
      template <int N> __global__ void tile(float* x) {
        __shared__ float s[N];
        int unused;
        s[threadIdx.x] = x[threadIdx.x];
        __syncthreads();
        x[0] = s[threadIdx.y];
      }
      namespace other { __global__ void plain(int*) {} })",
                                      .arch = "sm_90",
                                      .kernels = {"tile<64>"}},
                                     {});
  EXPECT_TRUE(image.code.starts_with("\177ELF"));
  EXPECT_THAT(image.ptx, HasSubstr(".target sm_90"));
  EXPECT_EQ(image.kernel("tile<64>").symbol, "_Z4tileILi64EEvPf");
  EXPECT_EQ(image.kernel("tile<64>").shared_bytes, 256);
  EXPECT_GT(image.kernel("tile<64>").registers, 0);
  EXPECT_EQ(image.kernel("other::plain").shared_bytes, 0);
  EXPECT_THAT(image.log, AllOf(HasSubstr("kernel.cu(4): warning"), Not(HasSubstr("ptxas info"))));
  EXPECT_THAT([&] { image.kernel("tile<46>"); }, Fails(Code::kNotFound, "did you mean 'tile<64>'"));
}

TEST_F(Compilers, FindTheToolkitsHeaders) {
  const Image image = pool().compile({.source = R"(
      #include <cooperative_groups.h>
      #include <cuda_bf16.h>
      #include <cuda_fp16.h>
      #include <mma.h>
      #include <cub/block/block_reduce.cuh>
      __global__ void k(half* x) { *x = __float2half(cooperative_groups::this_thread_block().size()); })",
                                      .arch = "compute_80"},
                                     {});
  EXPECT_THAT(image.code, HasSubstr("cvt.rn.f16.f32"));
}

TEST_F(Compilers, ReportErrorsAndGoOn) {
  CompilerPool& compilers = pool();
  EXPECT_THAT([&] { compilers.compile({.source = "\nint x = y;", .arch = "sm_90"}, {}); },
              Refuses("kernel.cu(2): error"));
  EXPECT_THAT([&] { compilers.compile({.arch = "sm_11"}, {}); },
              Refuses("cannot compile for sm_11"));
  EXPECT_EQ(compilers.compile(kTrivial, {}).kernels.size(), 1);
}

TEST_F(Compilers, CannotReadOtherFiles) {
  CompilerPool& compilers = pool();
  if (!compilers.confined()) {
    GTEST_SKIP() << "this kernel has no Landlock";
  }
  const ScratchFolder folder;
  const std::string path = folder.write("secret.h", "hunter2 is not C++\n");
  for (const std::string& source :
       {"#include \"" + path + "\"", "#include <../../../../../../../../../../.." + path + ">",
        "#line 1 \"" + path + "\"\nnonsense"}) {
    EXPECT_THAT(
        [&] { compilers.compile({.source = source, .arch = "sm_90"}, {}); },
        testing::ThrowsMessage<Error>(AllOf(HasSubstr("error"), Not(HasSubstr("hunter2")))));
  }
}

TEST_F(Compilers, AreStoppedByTheTimeLimit) {
  CompilerPool& compilers = pool({.processes = 1, .time = 100ms});
  EXPECT_THAT([&] { compilers.compile(endless_job(), {}); },
              Fails(Code::kResourceExhausted, "limit of 0.1 s"));
}

TEST_F(Compilers, AreStoppedByTheMemoryLimitAndReplaced) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer needs more address space than any limit allows";
#endif
  CompilerPool& compilers = pool({.processes = 1, .memory_bytes = 400 << 20});
  EXPECT_THAT([&] { compilers.compile(endless_job(), {}); },
              testing::ThrowsMessage<Error>(HasSubstr("memory")));
  EXPECT_EQ(compilers.compile(kTrivial, {}).kernels.size(), 1);
}

TEST_F(Compilers, AreStoppedByADeadlineAndReplaced) {
  CompilerPool& compilers = pool({.processes = 1});
  EXPECT_THAT([&] { compilers.compile(endless_job(), Cancellation({}, Clock::now() + 50ms)); },
              Fails(Code::kDeadlineExceeded, "deadline"));
  EXPECT_EQ(compilers.compile(kTrivial, {}).kernels.size(), 1);
}

TEST(Toolkit, SaysWhereItLooked) {
  const ScratchFolder folder;
  EXPECT_THAT([&] { find_toolkit(folder.path()); },
              Fails(Code::kFailedPrecondition, folder.path()));
}

TEST(Toolkit, IsIdentifiedByContent) {
  const ScratchFolder folder;
  const ScratchFolder elsewhere;
  EXPECT_THAT([&] { headers_digest(folder.path()); },
              Fails(Code::kFailedPrecondition, folder.path()));
  folder.write("SHA256SUMS", "1");
  elsewhere.write("SHA256SUMS", "1");
  EXPECT_EQ(headers_digest(folder.path()), headers_digest(elsewhere.path()));
  elsewhere.write("SHA256SUMS", "2");
  EXPECT_NE(headers_digest(folder.path()), headers_digest(elsewhere.path()));

  Toolkit toolkit = find_toolkit();
  const std::string build = nvrtc_build(toolkit);
  toolkit.nvrtc = "/proc/self/exe";
  EXPECT_NE(nvrtc_build(toolkit), build);
}

}  // namespace
}  // namespace kiln
