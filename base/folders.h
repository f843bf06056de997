#pragma once

// Where nightbench keeps things when the user does not say.

#include <optional>
#include <string>

#include "base/files.h"

namespace nightbench {

// Nothing when the variable is unset or empty.
std::optional<std::string> environment_variable(const char* name);

Path home_folder();
Path data_folder();
// The data folder of the user with this home folder, if XDG_DATA_HOME is not set.
Path data_folder_in(const Path& home);
// NIGHTBENCH_CACHE_DIR, else the user's cache folder. Everything in it can be made again.
Path cache_folder();
// Where sensors and mounts are read from: "/", unless NIGHTBENCH_SYSTEM_ROOT names a copy of /proc and /sys.
Path system_root();
// The folder of the running program, where the engines and the supervisor lie too.
Path program_folder();
// The path of the program of that name in the Python environment that nightbench is installed in, if there is
// one. Otherwise the name, for the PATH.
std::string program_of_environment(const std::string& name);
// The file of certificates that the user names, or that a wheel brings. Nothing leaves it to libcurl.
std::optional<std::string> certificates_file();

}  // namespace nightbench
