#include "checkpoints/stream.h"

#include "checkpoints/hashing.h"
#include "tests/support/expect.h"

namespace nightbench {

class Streaming : public testing::Test {
 protected:
  Streaming() {
    Random random(1);
    for (const auto& [name, size] :
         std::map<std::string, int64_t>{{"a", 2 * kChunkBytes + 5}, {"empty", 0}, {"z", kChunkBytes}}) {
      std::string bytes(static_cast<size_t>(size), '\0');
      for (char& byte : bytes) byte = static_cast<char>(random.below(256));
      write_file(source.path() / name, bytes);
      files.push_back({name, size, sha256(bytes)});
    }
  }

  // Returns how many chunks it took.
  int copy(const CheckpointCache::Entry& entry, int most = 100) const {
    StreamWriter writer(cache, entry, files);
    int chunks = 0;
    for (; !writer.reread() && !writer.is_complete() && chunks < most; ++chunks)
      writer.append(read_chunk(source.path(), files, writer.offset()).bytes);
    return chunks;
  }

  void fill(const std::string& key, int64_t bytes) const {
    const CheckpointCache::Entry entry = cache.hold(key);
    cache.make_room(entry, bytes);
    write_file(entry.files() / "f", std::string(static_cast<size_t>(bytes), 'x'));
  }
  bool has(const std::string& key) const { return std::filesystem::exists(folder.path() / key / "files/f"); }

  ScratchFolder source;
  ScratchFolder folder;
  CheckpointFiles files;
  CheckpointCache cache{folder.path(), 1'000'000};
};

TEST_F(Streaming, GoesOnFromWhereverItWasCut) {
  for (int cut = 0; cut <= 4; ++cut) {
    const CheckpointCache::Entry entry = cache.hold(std::to_string(cut));
    copy(entry, cut);
    EXPECT_EQ(has_all_files(entry, files), cut == 4);
    EXPECT_EQ(copy(entry), 4 - cut);
    for (const CheckpointFile& file : files)
      EXPECT_EQ(FileHashes(source.path()).hash(entry.files() / file.name), file);
  }
}

TEST_F(Streaming, WhatACrashDamagedIsFetchedAgain) {
  const CheckpointCache::Entry entry = cache.hold("a");
  write_file(entry.folder / "partial", std::string(kChunkBytes + 77, '\0'));
  EXPECT_EQ(copy(entry), 1 + 4);
  EXPECT_TRUE(has_all_files(entry, files));
}

TEST_F(Streaming, AChangedFileNeverGetsItsName) {
  const CheckpointCache::Entry entry = cache.hold("a");
  write_file(source.path() / "z", std::string(kChunkBytes, 'z'));
  EXPECT_THAT(error_of([&] { copy(entry); }), HasSubstr("z has changed since it was hashed"));
  write_file(source.path() / "z", "short");
  EXPECT_THAT(error_of([&] { copy(entry); }), HasSubstr("z has changed since the sweep"));
  EXPECT_FALSE(std::filesystem::exists(entry.files() / "z"));
}

TEST_F(Streaming, APathThatLeavesTheCacheIsRefused) {
  for (const char* name : {"../x", "/tmp/x", "..", "", "a/b", "a\\b", "A"}) {
    files[2].name = name;
    EXPECT_THAT(error_of([&] { copy(cache.hold("a")); }), HasSubstr("plain name of its own")) << name;
  }
  EXPECT_THAT(error_of([&] { cache.hold("../a"); }), HasSubstr("no key"));
}

TEST_F(Streaming, TheCacheEvictsWhatWasUsedLongestAgoAndIsNotInUse) {
  for (const std::string key : {"a", "b", "c"}) {
    fill(key, 300'000);
    std::filesystem::last_write_time(
        folder.path() / (key + ".hold"),
        std::filesystem::file_time_type::clock::now() - std::chrono::hours('z' - key[0]));
  }
  cache.hold("a");
  fill("d", 300'000);
  EXPECT_THAT((std::array{has("a"), has("b"), has("c")}), ElementsAre(true, false, true));
  const CheckpointCache::Entry in_use = cache.hold("c");
  EXPECT_THAT(error_of([&] { fill("e", 800'000); }), HasSubstr("is in use; raise --cache-limit"));
  EXPECT_TRUE(has("a"));
  fill("e", 700'000);
  EXPECT_THAT((std::array{has("a"), has("c"), has("d")}), ElementsAre(false, true, false));
}

TEST(Eviction, LeavesAFolderThatIsNoEntryOfTheCache) {
  const ScratchFolder folder;
  make_folders(folder.path() / "my-model");
  write_file(folder.path() / "my-model/weights", std::string(90, 'w'));
  const CheckpointCache cache(folder.path(), 100);
  cache.make_room(cache.hold("ab"), 50);
  EXPECT_TRUE(std::filesystem::exists(folder.path() / "my-model/weights"));
}

}  // namespace nightbench
