#include "base/digest.h"

#include <openssl/evp.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/error.h"

namespace nightbench {
namespace {

// OpenSSL 3 looks EVP_sha256() up among its providers at each use, which takes longer than hashing an id.
const EVP_MD* sha256_method() {
#if OPENSSL_VERSION_NUMBER >= 0x30000000
  static const EVP_MD* const fetched = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  return fetched;
#else
  return EVP_sha256();
#endif
}

}  // namespace

Digest::Digest(Kind kind) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  const EVP_MD* method = kind == Kind::sha256 ? sha256_method() : EVP_sha1();
  if (!context_ || EVP_DigestInit_ex(context_.get(), method, nullptr) != 1) {
    throw environment_error("OpenSSL could not start a hash");
  }
}

void Digest::add(std::string_view bytes) {
  if (EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) != 1) {
    throw environment_error("OpenSSL could not update a hash");
  }
}

std::string Digest::finish() {
  std::string bytes(EVP_MAX_MD_SIZE, '\0');
  unsigned size = 0;
  if (EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(bytes.data()), &size) != 1) {
    throw environment_error("OpenSSL could not finish a hash");
  }
  bytes.resize(size);
  return to_hex(bytes);
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  hex.reserve(2 * bytes.size());
  for (const char c : bytes) {
    hex += kDigits[static_cast<unsigned char>(c) >> 4];
    hex += kDigits[static_cast<unsigned char>(c) & 15];
  }
  return hex;
}

std::string sha256(std::string_view bytes) {
  Digest digest;
  digest.add(bytes);
  return digest.finish();
}

std::string short_hash(std::string_view bytes) { return sha256(bytes).substr(0, 16); }

std::string random_hex(size_t digits) {
  std::string bytes(digits / 2 + 1, '\0');
  if (::getentropy(bytes.data(), bytes.size()) != 0) throw errno_error("read", "random numbers");
  return to_hex(bytes).substr(0, digits);
}

}  // namespace nightbench
