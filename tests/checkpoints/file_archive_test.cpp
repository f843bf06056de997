#include "checkpoints/file_archive.h"

#include <unistd.h>

#include "tests/support/expect.h"

namespace nightbench {

class FileArchive : public testing::Test {
 protected:
  void put(const std::string& name, const std::string& text) const {
    make_folders((from / name).parent_path());
    write_file(from / name, text);
  }

  ScratchFolder folder;
  Path from = folder.path() / "from";
  Path to = folder.path() / "to";
  Path archive = folder.path() / "archive";
};

TEST_F(FileArchive, KeepsNamesBytesAndWhatMayRun) {
  const std::string bytes("a\n\0\xFF", 4);
  for (const char* name : {"d/a b", "d/e/run", "d/.git/HEAD", "d/__pycache__/x", "other"}) put(name, bytes);
  std::filesystem::permissions(from / "d/e/run", std::filesystem::perms::owner_all);
  const std::vector<std::string> files = list_shipped_files(from, {"./d/", "d/a b"});
  EXPECT_THAT(files, ElementsAre("d/a b", "d/e/run"));
  write_file_archive(from, files, archive);
  unpack_file_archive(archive, to);
  EXPECT_EQ(try_read_file(to / "d/a b"), bytes);
  EXPECT_EQ(::access((to / "d/e/run").c_str(), X_OK), 0);
  EXPECT_NE(::access((to / "d/a b").c_str(), X_OK), 0);
}

TEST_F(FileArchive, NeverWritesOutsideItsFolder) {
  put("link/kept", "old");
  write_file(archive, R"([{"path": "../out", "size": 1}])"
                      "\nx");
  EXPECT_THAT(error_of([&] { unpack_file_archive(archive, to); }), HasSubstr("cannot be shipped"));
  std::filesystem::create_directory_symlink(from / "link", to / "link");
  write_file(archive, R"([{"path": "link/kept", "size": 3}])"
                      "\nnew");
  unpack_file_archive(archive, to);
  EXPECT_EQ(try_read_file(from / "link/kept"), "old");
  EXPECT_EQ(try_read_file(to / "link/kept"), "new");
}

}  // namespace nightbench
