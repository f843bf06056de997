#include "base/digest.h"
#include "machine/host.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"

namespace nightbench {

// Stored results depend on these three never changing.
TEST(Identity, IdsAreHashesOfFixedText) {
  EXPECT_EQ(
      point_id(
          canonical_params(
              {{"model", "random:tiny"}, {"batch", 8}, {"precision", "fp32"}, {"max_sequence_len", 160}}))
          .text,
      short_hash(R"({"batch":8,"model":"random:tiny"})"));
  const std::string hardware =
      "model-1-4c-" + sha256(R"(["cpu","Model 1",16,null,"Model 1",4,"linux"])").substr(0, 8);
  EXPECT_EQ(hardware_class(fake_hardware()).text, hardware);
  EXPECT_EQ(fake_result("j", {{"model", "m"}, {"batch", 8}}, {}).series_id.text,
            short_hash(R"({"hardware_class":")" + hardware + R"(","params":{"batch":8}})"));
  EXPECT_EQ(sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Identity, WhatDoesNotApplyStaysOutOfAPoint) {
  const Params plain = {{"model", "m"}, {"dynamic", false}};
  Params noisy = plain;
  noisy.insert(
      {{"dynamic_length_multiplier", 16}, {"budget", 4}, {"forced_k", 2}, {"command", Value::List{"x"}}});
  EXPECT_EQ(canonical_params(noisy), plain);
  noisy["engine"] = "command";
  EXPECT_EQ(canonical_params(noisy), noisy);
}

TEST(Identity, AClassIgnoresDriversAndSmallChangesInMemory) {
  Hardware changed = fake_hardware();
  changed.driver = "999";
  changed.kernel = "9.9";
  changed.memory -= 40 << 20;
  EXPECT_EQ(hardware_class(changed), hardware_class(fake_hardware()));
  changed.power_limit = 300;
  EXPECT_NE(hardware_class(changed), hardware_class(fake_hardware()));
}

TEST(Identity, ASeriesFollowsTheWeightsAndNotTheirName) {
  const auto series = [](const std::string& model, const std::string& weights, const Params& more = {}) {
    Params params = more;
    params["model"] = model;
    Result result = fake_result("j", params, {});
    result.checkpoint = Checkpoint{.sha256 = weights};
    identify(result, result.job);
    return result.series_id;
  };
  EXPECT_EQ(series("a", "1"), series("b", "1", {{"repo", "r"}, {"commit", "c"}}));
  EXPECT_NE(series("a", "1"), series("a", "2"));
  EXPECT_NE(series("a", "1", {{"engine", "command"}, {"never_seen", 1}}),
            series("a", "1", {{"engine", "command"}, {"never_seen", 2}}));
}

TEST(Record, ReadsBackToTheSameBytesAndRefusesANewerVersion) {
  Result result = fake_result("j", {{"engine", "command"}, {"a", "3"}, {"b", 3}, {"c", 0.1}},
                              {{"m", {"s", {0.1 + 0.2, 1e-300}, {0}}}});
  EXPECT_EQ(to_record(from_record(to_record(result))), to_record(result));
  EXPECT_EQ(from_record(to_record(result)).params, result.params);
  result.record_version = 2;
  EXPECT_THAT(error_of([&] { from_record(to_record(result)); }), HasSubstr("upgrade"));
}

#ifdef __linux__
TEST(Host, ACgroupLimitsWhatIsAllotted) {
  const ScratchFolder root;
  const auto put = [&](const std::string& name, const std::string& text) {
    make_folders((root.path() / name).parent_path());
    write_file(root.path() / name, text);
  };
  put("proc/meminfo", "MemTotal:  8000 kB\nMemAvailable:  6000 kB\n");
  EXPECT_EQ(available_memory(root.path()), 6000 * 1024);
  put("proc/self/cgroup", "0::/jobs/one\n");
  put("sys/fs/cgroup/jobs/one/memory.max", "max\n");
  put("sys/fs/cgroup/jobs/memory.max", "5000000\n");
  put("sys/fs/cgroup/jobs/memory.stat", "anon_thp 7\nanon 1000000\nfile 3000000\n");
  put("sys/fs/cgroup/jobs/cpu.max", "100000 100000\n");
  EXPECT_EQ(allotted_memory(root.path()), 5000000);
  EXPECT_EQ(available_memory(root.path()), 4000000);
  EXPECT_EQ(allotted_cores(root.path()), 1);
}
#endif

}  // namespace nightbench
