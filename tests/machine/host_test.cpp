#include <sys/resource.h>

#include "machine/keep_awake.h"
#include "machine/mounts.h"
#include "tests/support/program.h"

namespace nightbench {

TEST(Until, IsTheNextSuchTimeOfDayOrADuration) {
  ::setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
  constexpr double kEvening = 1774731600;  // 2026-03-28 22:00 there; the clocks go forward in the night
  EXPECT_EQ(time_until("23:30", kEvening), 5400);
  EXPECT_EQ(time_until("7:00", kEvening), 8 * 3600);
  EXPECT_EQ(time_until("22:00:00", kEvening), 23 * 3600);
  EXPECT_EQ(time_until("1h30m", kEvening), 5400);
  for (const char* bad : {"7", "24:00", "07:60", "07:0", "", "0s", "7:00pm", "1:2:3:4", "-1:00"})
    EXPECT_THAT(error_of([&] { time_until(bad, kEvening); }), HasSubstr("07:00, or a duration")) << bad;
  ::unsetenv("TZ");
}

TEST(Mounts, TheInnermostDecidesWhetherAPathIsOnTheNetwork) {
  const ScratchFolder root;
  make_folders(root.path() / "proc/self");
  write_file(root.path() / "proc/self/mounts",
             "/dev/a / ext4 rw 0 0\nauto /lab\\040data autofs rw 0 0\nfiler:/x /lab\\040data nfs4 rw 0 "
             "0\n/dev/b /lab\\040data/local xfs rw 0 0\n");
  EXPECT_EQ(network_file_system("/lab data/me/r.db", root.path()), "nfs4");
  EXPECT_EQ(network_file_system("/lab data/local/r.db", root.path()), std::nullopt);
  EXPECT_EQ(network_file_system("/lab database/r.db", root.path()), std::nullopt);
}

TEST(KeepingAwake, LastsAsLongAsTheWorkAndAMinute) {
  const ScratchFolder folder;
  const Path program = folder.path() / "caffeinate";
  write_file(program, "#!/bin/sh\necho $$ $* >> \"$0.log\"\nexec /bin/sleep 600\n");
  std::filesystem::permissions(program, std::filesystem::perms::owner_all);
  const auto log = [&] { return try_read_file(program.native() + ".log").value_or(""); };
  KeepAwake awake(program);
  awake.update(false, 1);
  awake.update(true, 2);
  awake.update(true, 3);
  awake.update(false, 62);
  ASSERT_TRUE(eventually([&] { return !log().empty(); }));
  EXPECT_THAT(log(), testing::MatchesRegex(fmt::format("[0-9]+ -isw {}\n", ::getpid())));
  EXPECT_TRUE(process_exists(log()));
  awake.update(false, 64);
  EXPECT_FALSE(process_exists(log()));
}

TEST(Descriptors, TheLimitOnThemIsRaised) {
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_NOFILE, &usual), 0);
  rlimit limit{128, usual.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &limit), 0);
  allow_many_descriptors();
  ::getrlimit(RLIMIT_NOFILE, &limit);
  ::setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_GE(limit.rlim_cur, std::min<rlim_t>(usual.rlim_max, 4096));
}

}  // namespace nightbench
