#include "machine/processes/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <mutex>

#include "base/folders.h"
#include "base/names.h"
#include "core/secrets.h"

extern "C" char** environ;  // NOLINT: POSIX leaves declaring it to the program

namespace nightbench {
namespace {

bool holds_invitation(std::string_view text) {
  const size_t at = text.find("nb1-");
  return at != std::string_view::npos && is_hex(text.substr(at + 4, 40), 40);
}

// Calls `add` with each NAME=VALUE.
void list_environment(const std::map<std::string, std::string>& added, const auto& add) {
  constexpr auto kSecrets =
      spellings("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "NIGHTBENCH_TOKEN", "NIGHTBENCH_WEBHOOK");
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    const bool replaced = std::ranges::any_of(added, [&](const auto& own) { return own.first == name; });
    if (!replaced && std::ranges::count(kSecrets, name) == 0 && !holds_invitation(text)) add(text);
  }
  for (const auto& [name, value] : added) add(fmt::format("{}={}", name, value));
}

// A copy that closes on exec, numbered above those that the child is given.
Descriptor high_copy(int descriptor) {
  Descriptor copy(::fcntl(descriptor, F_DUPFD_CLOEXEC, kSupervisorControl + 1));
  if (!copy) throw errno_error("copy", "a descriptor");
  return copy;
}

// False if the socket ends first.
bool receive_whole(const Descriptor& socket, void* bytes, size_t size) {
  for (size_t got = 0; got < size;) {
    const ssize_t more = ::read(socket.get(), static_cast<char*>(bytes) + got, size - got);
    if (more == 0 || (more < 0 && errno != EINTR)) return false;
    got += static_cast<size_t>(std::max<ssize_t>(more, 0));
  }
  return true;
}

}  // namespace

Supervisor::Supervisor() {
  // A descriptor is inheritable for a moment after it is made, and another supervisor must not get it.
  static std::mutex spawning;
  const std::scoped_lock one_at_a_time(spawning);
  Descriptor far_end;
  {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) throw errno_error("make", "a socket");
    const std::array owned = {Descriptor(ends[0]), Descriptor(ends[1])};
    control_ = high_copy(ends[0]);
    far_end = high_copy(ends[1]);
  }
  std::string program = program_folder() / "nightbench-supervisor";
  const std::array<char*, 2> argv = {program.data(), nullptr};
  std::vector<std::string> environment;
  list_environment({}, [&](std::string_view text) { environment.emplace_back(text); });
  std::vector<char*> envp(environment.size() + 1);
  std::ranges::transform(environment, envp.begin(), [](std::string& text) { return text.data(); });

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&files, standard, "/dev/null", O_RDWR, 0);
  posix_spawn_file_actions_adddup2(&files, far_end.get(), kSupervisorControl);
  const int failure = ::posix_spawn(&pid_, argv[0], &files, nullptr, argv.data(), envp.data());
  posix_spawn_file_actions_destroy(&files);
  errno = failure;
  if (failure != 0) throw errno_error("start", program);
}

int Supervisor::end() {
  control_ = {};
  int status = 0;
  while (pid_ != 0 && ::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
  return status;
}

bool Supervisor::is_ready() const {
  pollfd ended{control_.get(), POLLIN, 0};
  return control_ && ::poll(&ended, 1, 0) == 0;
}

void Supervisor::send_order(const ProcessRequest& request) const {
  std::string bytes(sizeof(SupervisorOrder), '\0');
  size_t texts = 0;
  const auto add = [&](std::string_view text) {
    bytes.append(text.substr(0, text.find('\0'))) += '\0';
    ++texts;
  };
  add((request.folder.is_absolute() ? request.folder : std::filesystem::current_path() / request.folder)
          .native());
  std::ranges::for_each(request.arguments, add);
  list_environment(request.environment, add);
  const SupervisorOrder order{request.timeout, request.arguments.size(), texts - 1 - request.arguments.size(),
                              bytes.size() - sizeof order};
  std::memcpy(bytes.data(), &order, sizeof order);

  const Descriptor input = open_file(request.input, O_RDONLY);
  const std::array descriptors = {input.get(), request.lock >= 0 ? request.lock : input.get()};
  alignas(cmsghdr) std::array<char, 64> rights{};
  iovec piece{};
  msghdr message{};
  message.msg_iov = &piece;
  message.msg_iovlen = 1;
  message.msg_control = rights.data();
  message.msg_controllen = CMSG_SPACE(sizeof descriptors);
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(sizeof descriptors);
  std::memcpy(CMSG_DATA(header), descriptors.data(), sizeof descriptors);
  for (size_t sent = 0; sent < bytes.size();) {
    piece = {&bytes[sent], bytes.size() - sent};
    const ssize_t more = ::sendmsg(control_.get(), &message, MSG_NOSIGNAL);
    if (more < 0 && errno == EINTR) continue;
    if (more < 0 && (errno == EPIPE || errno == ECONNRESET)) return;  // how it ended tells why
    if (more < 0) throw errno_error("write to", "the job's supervisor");
    sent += static_cast<size_t>(more);
    message.msg_control = nullptr;
    message.msg_controllen = 0;
  }
}

std::optional<ProcessOutcome> Supervisor::run(const ProcessRequest& request, const Wakeup& cancel) {
  send_order(request);
  std::array<pollfd, 2> watched = {{{control_.get(), POLLIN, 0}, {cancel.fd(), POLLIN, 0}}};
  while (watched[0].revents == 0) {
    if (::poll(watched.data(), watched.size(), -1) <= 0 || watched[1].revents == 0) continue;
    ::shutdown(control_.get(), SHUT_WR);
    watched[1].fd = -1;  // poll passes over it from now on
  }
  ProcessOutcome outcome;
  if (receive_whole(control_, &outcome.report, sizeof outcome.report)) {
    outcome.log.resize(outcome.report.log_bytes);
    if (receive_whole(control_, outcome.log.data(), outcome.log.size())) {
      outcome.output = repair_utf8(outcome.log);
      outcome.log = log_without_secrets(outcome.output);
      if (outcome.report.stays == 0 || watched[1].fd < 0) end();
      return outcome;
    }
  }
  const int status = end();
  if (WIFEXITED(status) && WEXITSTATUS(status) == 0) return std::nullopt;
  // Ctrl-C can reach the supervisor before it has left the terminal's session.
  const bool stopped = WIFSIGNALED(status) && (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGTERM ||
                                               WTERMSIG(status) == SIGHUP);
  return ProcessOutcome{
      {stopped ? SupervisorReport::Ending::stopped : SupervisorReport::Ending::supervisor_killed}, ""};
}

}  // namespace nightbench
