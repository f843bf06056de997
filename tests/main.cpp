#include <gtest/gtest.h>

#include <cstdlib>

#include "base/files.h"

// Tests read files by their path in the repository, so they run from its root. Nothing that they do, or
// start, reaches the user's own files, device locks, sensors, GPUs or the network.
int main(int argc, char** argv) try {
  testing::InitGoogleTest(&argc, argv);
  const nightbench::ScratchFolder home;
  for (const char* name : {"HOME", "NIGHTBENCH_LOCK_DIR", "NIGHTBENCH_SYSTEM_ROOT"})
    ::setenv(name, home.path().c_str(), 1);
  for (const char* name :
       {"XDG_DATA_HOME", "XDG_CONFIG_HOME", "NIGHTBENCH_CONFIG", "XDG_CACHE_HOME", "NIGHTBENCH_DB",
        "NIGHTBENCH_CACHE_DIR", "NIGHTBENCH_TOKEN", "NIGHTBENCH_WEBHOOK", "HF_HOME", "HF_HUB_CACHE",
        "HUGGINGFACE_HUB_CACHE", "HF_TOKEN", "HF_TOKEN_PATH", "HF_ENDPOINT"}) {
    ::unsetenv(name);
  }
  ::setenv("CUDA_VISIBLE_DEVICES", "", 1);
  ::setenv("HF_HUB_OFFLINE", "1", 1);
  ::setenv("no_proxy", "127.0.0.1", 1);
  return RUN_ALL_TESTS();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
