#include "base/folders.h"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdlib>

#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#include "base/error.h"

namespace nightbench {
namespace {

#ifdef __APPLE__
constexpr const char* kDataBelowHome = "Library/Application Support";
constexpr const char* kCacheBelowHome = "Library/Caches";
#else
constexpr const char* kDataBelowHome = ".local/share";
constexpr const char* kCacheBelowHome = ".cache";
#endif

Path user_folder(const char* variable, const char* below_home) {
  const auto base = environment_variable(variable);
  return (base ? Path(*base) : home_folder() / below_home) / "nightbench";
}

}  // namespace

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

Path home_folder() {
  if (const auto home = environment_variable("HOME")) return *home;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  ::getpwuid_r(::geteuid(), &entry, buffer.data(), buffer.size(), &found);
  if (found == nullptr) throw environment_error("this user has no home folder; set HOME");
  return entry.pw_dir;
}

Path data_folder() { return user_folder("XDG_DATA_HOME", kDataBelowHome); }

Path data_folder_in(const Path& home) { return home / kDataBelowHome / "nightbench"; }

Path cache_folder() {
  const auto chosen = environment_variable("NIGHTBENCH_CACHE_DIR");
  return std::filesystem::absolute(chosen ? Path(*chosen) : user_folder("XDG_CACHE_HOME", kCacheBelowHome));
}

Path system_root() { return environment_variable("NIGHTBENCH_SYSTEM_ROOT").value_or("/"); }

Path program_folder() {
#ifdef __APPLE__
  std::array<char, 4096> buffer{};
  auto size = static_cast<uint32_t>(buffer.size());
  if (_NSGetExecutablePath(buffer.data(), &size) != 0)
    throw environment_error("cannot find this program's path");
  return std::filesystem::canonical(buffer.data()).parent_path();
#else
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
#endif
}

// A wheel's programs lie in ENVIRONMENT/lib/pythonX.Y/site-packages/nightbench/libexec/nightbench.
std::string program_of_environment(const std::string& name) {
  const Path packages = program_folder().parent_path().parent_path().parent_path();
  const Path program = packages.parent_path().parent_path().parent_path() / "bin" / name;
  std::error_code denied;
  if (!packages.filename().native().ends_with("-packages")) return name;
  if (std::filesystem::is_regular_file(program, denied)) return program;
  // `pip install --user` makes no interpreter. The folder is named after the one that was used.
  const std::string interpreter = packages.parent_path().filename();
  return name == "python3" && interpreter.starts_with("python3.") ? interpreter : name;
}

// The curl program reads these variables, and the library does not. A libcurl from conda-forge does not know
// the system's file either, which is where a company's own authority is.
std::optional<std::string> certificates_file() {
  for (const char* variable : {"CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"}) {
    if (auto file = environment_variable(variable)) return file;
  }
  for (const Path& file : {Path("/etc/ssl/certs/ca-certificates.crt"),
                           Path("/etc/pki/tls/certs/ca-bundle.crt"), program_folder() / "cacert.pem"}) {
    if (std::filesystem::exists(file)) return file;
  }
  return std::nullopt;
}

}  // namespace nightbench
