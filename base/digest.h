#pragma once

#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace nightbench {

// An incremental hash. SHA-1 is here only to check files that a hub names by their git object id.
class Digest {
 public:
  enum class Kind { sha256, sha1 };

  explicit Digest(Kind kind = Kind::sha256);
  void add(std::string_view bytes);
  // The hash in lowercase hex. Nothing may be added afterwards.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string to_hex(std::string_view bytes);
std::string sha256(std::string_view bytes);
// The first 16 hex digits of the SHA-256: the form of point, series, job and result ids (core/ids.h).
std::string short_hash(std::string_view bytes);
// Unpredictable hex digits, from the operating system.
std::string random_hex(size_t digits);

}  // namespace nightbench
