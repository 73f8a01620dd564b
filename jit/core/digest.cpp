#include "jit/core/digest.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include "jit/core/error.h"

namespace kiln {
namespace {

const EVP_MD* sha256() {
  // Looking the algorithm up costs more than hashing a cache key.
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  return algorithm;
}

void check(int result) {
  if (result != 1) {
    throw error(Code::kInternal, "OpenSSL could not compute a SHA-256");
  }
}

EVP_MD_CTX* as_context(void* context) { return static_cast<EVP_MD_CTX*>(context); }

}  // namespace

Digest Digest::of(std::string_view data) {
  Digest digest;
  check(EVP_Digest(data.data(), data.size(), digest.bytes.data(), nullptr, sha256(), nullptr));
  return digest;
}

std::string Digest::hex() const { return fmt::format("{:02x}", fmt::join(bytes, "")); }

Hasher::Hasher()
    : context_(EVP_MD_CTX_new(), [](void* context) { EVP_MD_CTX_free(as_context(context)); }) {
  check(context_ ? EVP_DigestInit_ex(as_context(context_.get()), sha256(), nullptr) : 0);
}

Hasher& Hasher::add(std::string_view field) {
  add(field.size());
  check(EVP_DigestUpdate(as_context(context_.get()), field.data(), field.size()));
  return *this;
}

Hasher& Hasher::add(uint64_t field) {
  check(EVP_DigestUpdate(as_context(context_.get()), &field, sizeof field));
  return *this;
}

Digest Hasher::finish() {
  Digest digest;
  check(EVP_DigestFinal_ex(as_context(context_.get()), digest.bytes.data(), nullptr));
  return digest;
}

}  // namespace kiln
