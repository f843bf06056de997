#include <fcntl.h>

#include "agent/job/reached_files.h"
#include "tests/support/expect.h"

namespace nightbench {

TEST(ReachedFiles, FollowImportsAndScriptsButNotWhatIsOnlyNearby) {
  const ScratchFolder folder;
  const Path root = std::filesystem::canonical(folder.path());
  for (const auto& [name, text] : std::map<std::string, std::string>{
           {"run.sh",
            "# old.sh is no longer used\nN=1 env python3 bench.py --out out.txt\n\"$(dirname "
            "$0)\"/tools/after"},
           {"bench.py", "import os, model\nfrom kernels import (\n  fast,\n)\n"},
           {"model.py", ""},
           {"kernels/__init__.py", ""},
           {"kernels/fast.py", "from .tiles import size"},
           {"kernels/tiles.cpython-312.so", ""},
           {"kernels/slow.py", ""},
           {"tools/after", "#!/bin/sh"},
           {"old.sh", ""},
           {"out.txt", ""},
           {"config.yaml", ""}}) {
    make_folders((root / name).parent_path());
    write_file(root / name, text);
  }
  const Wakeup never;
  const ReachedFiles reached = files_reached(
      {{"sh", "run.sh", "--config=config.yaml"}, {}, root, {{"PATH", "/usr/bin"}}, root}, never);
  std::vector<std::string> names;
  for (const Path& file : reached.programs) names.push_back(file.lexically_relative(root));
  EXPECT_THAT(names, ElementsAre("bench.py", "kernels/__init__.py", "kernels/fast.py",
                                 "kernels/tiles.cpython-312.so", "model.py", "run.sh", "tools/after"));
  EXPECT_THAT(reached.data, ElementsAre(root / "config.yaml", root / "out.txt"));
}

TEST(ReachedFiles, ADescriptorsNameIsNotWhatTheAgentHasOpen) {
  const ScratchFolder folder;
  const Descriptor log = open_file(folder.path() / "log", O_WRONLY | O_CREAT);
  const Launch launch{{"cat", fmt::format("/dev/fd/{}", log.get())}, {}, folder.path(), {}, folder.path()};
  EXPECT_THAT(files_reached(launch, Wakeup()).data, testing::IsEmpty());
}

#ifdef __linux__
TEST(ReachedFiles, TheUsersOwnCountInMemoryAndInASystemFolder) {
  const auto data = [](const Path& root, const Path& file) {
    return files_reached({{"cat", file}, {}, root, {}, root}, Wakeup()).data;
  };
  const ScratchFolder in_memory("/dev/shm");
  const Path input = std::filesystem::canonical(in_memory.path()) / "input";
  write_file(input, "");
  EXPECT_THAT(data("/nowhere", input), ElementsAre(input));
  EXPECT_THAT(data("/etc", "passwd"), ElementsAre("/etc/passwd"));
  EXPECT_THAT(data("/", "/etc/passwd"), testing::IsEmpty());
}
#endif

}  // namespace nightbench
