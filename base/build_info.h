#pragma once

// Facts about this build. The definitions are generated at every build, by cmake/write_build_info.cmake.

namespace nightbench::build_info {

extern const char* const version;
extern const char* const commit;  // empty when the source was neither a git checkout nor an archive of one
extern const bool dirty;
extern const char* const compiler;
extern const char* const flags;

}  // namespace nightbench::build_info
