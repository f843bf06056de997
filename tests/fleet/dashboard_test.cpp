#include <httplib.h>

#include "tests/fleet/fleet.h"

namespace nightbench {
namespace {

class ServedFleet : public Fleet {
 protected:
  void serve(std::vector<std::string> options = {"--no-token"}) {
    options.insert(options.begin(), {"serve", "--port", "0"});
    server = start(options);
    ASSERT_TRUE(server->says("Ctrl-C")) << server->err();
    const std::string said = server->err();
    port = std::stoi(said.substr(said.find("127.0.0.1:") + 10));
  }
  httplib::Client client() const {
    httplib::Client client("127.0.0.1", port);
    client.set_read_timeout(120);
    return client;
  }
  httplib::Response get(const std::string& target, const httplib::Headers& headers = {}) const {
    const httplib::Result result = client().Get(target, headers);
    return result ? *result : httplib::Response();
  }

  std::unique_ptr<Program> server;
  int port = 0;
};

TEST_F(ServedFleet, ShowsAnAgentsJobAndTheQueueAndCountsThemForPrometheus) {
  serve();
  const auto agent = join_agent("first", token);
  submit(gated_sweep(3) + "name: 'a \"b\" \\c'\n");
  ASSERT_TRUE(reaches_runs(1));
  const Json fleet = parse_json(get("/api/v1/fleet").body);
  EXPECT_EQ(fleet["agents"].at(0)["jobs"].size(), 1);
  EXPECT_EQ(fleet["queue"].size(), 1);
  EXPECT_THAT(get("/fleet").body, AllOf(HasSubstr(">first<"), HasSubstr(">busy<"), HasSubstr("0/3")));
  EXPECT_THAT(get("/metrics").body,
              AllOf(HasSubstr("\nnightbench_coordinator_up 1\n"), HasSubstr("_agents{state=\"busy\"} 1\n"),
                    HasSubstr("\nnightbench_jobs_running 1\n"), HasSubstr("\nnightbench_jobs_queued 2\n"),
                    HasSubstr(R"(,name="a \"b\" \\c"} 3)")));
  write("go", "");
  final_status();
  EXPECT_THAT(get("/metrics").body,
              AllOf(HasSubstr("_jobs_ended{status=\"ok\"} 3\n"), HasSubstr("\nnightbench_results_total 3\n"),
                    Not(HasSubstr(",name="))));
  EXPECT_EQ(parse_json(get("/api/v1/timeline").body)["rows"].size(), 3);
  EXPECT_THAT(get("/fleet").body, HasSubstr("first ran 3 jobs"));

  EXPECT_EQ(parse_json(get("/api/v1/points").body)["rows"], json({"query"}));
  EXPECT_EQ(get("/explore.csv").body, nightbench({"export", "--as", "csv"}).out);
  server->signal(SIGINT);
  EXPECT_EQ(server->wait().code, 0);
}

TEST_F(ServedFleet, OnlyReadsAndOnlyUnderALoopbackName) {
  serve();
  EXPECT_THAT(get("/").get_header_value("Content-Security-Policy"), HasSubstr("default-src 'none'"));
  EXPECT_EQ(get("/api/v1/sweeps", {{"Host", "example.org"}}).status, 403);
  EXPECT_EQ(client().Post("/")->status, 405);
  EXPECT_THAT(nightbench({"serve", "--port", std::to_string(port)}).err, HasSubstr("is in use"));
}

TEST_F(ServedFleet, ByDefaultOnlyItsOwnerCanReadIt) {
  serve({});
  EXPECT_EQ(get("/api/v1/sweeps").status, 401);
  const Path file(trim(split(server->err().substr(server->err().find("TOKEN is in ") + 12), '\n').at(0)));
  EXPECT_EQ(std::filesystem::status(file).permissions(),
            std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
  const std::string secret(trim(read_file(file, 100)));
  EXPECT_THAT(server->err(), Not(HasSubstr(secret)));
  serve({});
  EXPECT_EQ(get("/api/v1/sweeps", {{"Authorization", "Bearer " + secret}}).status, 200);
}

TEST_F(ServedFleet, AnotherAddressNeedsATokenWhichEveryRouteThenAsksFor) {
  const Ended refused = nightbench({"serve", "--bind", "0.0.0.0", "--port", "0", "--no-token"});
  EXPECT_EQ(refused.code, 2);
  EXPECT_THAT(refused.err, HasSubstr("needs a token"));
  write("secret", "0123456789abcdef\n");
  serve({"--token-file", "secret"});
  for (const char* place : {"/", "/metrics", "/api/v1/fleet", "/script.js"}) {
    EXPECT_EQ(get(place).status, 401) << place;
    EXPECT_EQ(get(place, {{"Host", "bench"}, {"Authorization", "Bearer 0123456789abcdef"}}).status, 200)
        << place;
  }
  EXPECT_THAT(server->err(), Not(HasSubstr("0123456789abcdef")));
}

TEST_F(ServedFleet, RunAndWatchEndOnTheSameSummaryWithinEightyColumns) {
  const std::string wordy = "a-setting-with-a-rather-long-value-that-goes-on-and-on-for-a-while-";
  const std::string sweep = fmt::format(
      "name: {0}\nparams: {{engine: command, command: [sh, -c, 'test {{x}} != {0}3 || ! echo {0} {0} "
      ">&2']}}\n"
      "matrix: {{x: [{0}1, {0}2, {0}3]}}\ntrials: 1\n",
      wordy);
  const auto agent = join_agent("first", token);
  const Ended ran = run(sweep);
  const Ended watched = nightbench({"status", "last", "--watch"});
  const auto findings = [](const std::string& said) {
    const size_t first = said.find("No winner by");
    return said.substr(first, said.find("\n\n", first) - first);
  };
  ASSERT_THAT(ran.err, AllOf(HasSubstr("No winner by"), HasSubstr("Not ok:")));
  EXPECT_THAT(watched.err, HasSubstr(findings(ran.err)));
  EXPECT_THAT(nightbench({"status", "last", "--summary"}).out, HasSubstr(findings(ran.err)));
  for (const std::string& line : split(ran.err + watched.err, '\n'))
    EXPECT_LE(display_width(line), 80) << line;
}

}  // namespace
}  // namespace nightbench
