// Stands between an agent and its jobs, one after another. A child's peak memory starts at the size of the
// process that forked it, so that process has to be small: this one uses only libc. A job's processes must go
// even when the agent is killed, which this one notices as the end of its control socket. And a job must not
// wait on a full pipe while its agent is suspended, so this one keeps its log.

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <utility>

#ifdef __linux__
#include <dirent.h>
#include <sys/prctl.h>
#endif

#include "machine/processes/apple_processes.h"
#include "machine/processes/supervisor_report.h"

extern "C" char** environ;  // NOLINT: POSIX leaves declaring it to the program

namespace nightbench {
namespace {

using Ending = SupervisorReport::Ending;
using Pipe = std::array<int, 2>;

constexpr double kGrace = 2;  // seconds between SIGTERM and SIGKILL

Pipe signal_pipe;
volatile std::sig_atomic_t told_to_stop;

double seconds_now() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

bool make_pipe(Pipe& ends) {
  return ::pipe(ends.data()) == 0 && ::fcntl(ends[0], F_SETFD, FD_CLOEXEC) == 0 &&
         ::fcntl(ends[1], F_SETFD, FD_CLOEXEC) == 0;
}

void send_bytes(int descriptor, const void* bytes, size_t size) {
  // If it fails, nobody is left to tell.
  for (size_t sent = 0; sent < size;) {
    const ssize_t more = ::write(descriptor, static_cast<const char*>(bytes) + sent, size - sent);
    if (more <= 0) return;
    sent += static_cast<size_t>(more);
  }
}

// Keeps the two ends of any amount of output: the start says what ran, and the end why it stopped.
class BoundedLog {
 public:
  // False when there is nothing to read now.
  bool read_from(int& descriptor) {
    const size_t at = size_ < kHalf ? size_ : kHalf + size_ % kHalf;
    const ssize_t got = ::read(descriptor, &bytes_[at], kHalf - size_ % kHalf);
    if (got == 0) ::close(std::exchange(descriptor, -1));
    if (got > 0) size_ += static_cast<size_t>(got);
    return got > 0;
  }

  size_t size() const { return size_; }

  // Sends the report and then the log, and is empty again.
  void send_after(SupervisorReport report) {
    const size_t size = std::exchange(size_, 0);
    const bool wrapped = size > 2 * kHalf;
    std::array<char, 64> gap{};
    const int gap_size =
        wrapped ? std::snprintf(gap.data(), gap.size(), "\n[%zu bytes left out]\n", size - 2 * kHalf) : 0;
    report.log_bytes = static_cast<uint32_t>(std::min(size, 2 * kHalf)) + static_cast<uint32_t>(gap_size);
    send_bytes(kSupervisorControl, &report, sizeof report);
    send_bytes(kSupervisorControl, bytes_.data(), wrapped ? kHalf : size);
    if (!wrapped) return;
    send_bytes(kSupervisorControl, gap.data(), static_cast<size_t>(gap_size));
    send_bytes(kSupervisorControl, &bytes_[kHalf + size % kHalf], kHalf - size % kHalf);
    send_bytes(kSupervisorControl, &bytes_[kHalf], size % kHalf);
  }

 private:
  static constexpr size_t kHalf = kMaxLogBytes / 2;
  std::array<char, 2 * kHalf> bytes_{};  // the start, and then a ring for the end
  size_t size_ = 0;
};

// Static, so that its pages are not touched, and not counted, before the fork.
BoundedLog job_log;
Pipe output_pipe;

void on_signal(int number) {
  const int saved = errno;
  if (number != SIGCHLD && number != SIGPIPE) told_to_stop = 1;
  send_bytes(signal_pipe[1], "!", 1);
  errno = saved;
}

// An order, as it has been received.
struct Task {
  SupervisorOrder order;
  std::array<int, 2> descriptors{};  // the input and the lock
  char** texts = nullptr;            // the folder, the arguments, null, the environment, null
};

#ifdef __APPLE__
// macOS lets no process adopt its descendants, so a job's are marked by a variable. The number is in its
// name, so that a job within a job has both marks.
std::string mark_name(pid_t supervisor) { return "NIGHTBENCH_SUPERVISOR_" + std::to_string(supervisor); }

// Nothing else is marked: a hook's `open` would pass the mark on to the user's browser.
bool is_job(const Task& task) {
  char* const* variables = task.texts + task.order.arguments + 2;
  return std::any_of(variables, variables + task.order.variables,
                     [](std::string_view entry) { return entry.starts_with("NIGHTBENCH_EVENTS="); });
}
#endif

[[noreturn]] void become_command(const Task& task, int failure_pipe) {
  ::setpgid(0, 0);
  ::dup2(task.descriptors[0], STDIN_FILENO);
  ::dup2(output_pipe[1], STDOUT_FILENO);
  ::dup2(output_pipe[1], STDERR_FILENO);
#ifdef __linux__
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // When memory runs out, the kernel should pick the job and not the agent.
  send_bytes(::open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC), "1000", 4);
#endif
  environ = task.texts + task.order.arguments + 2;  // whose PATH is the one that is searched
#ifdef __APPLE__
  if (is_job(task)) ::setenv(mark_name(::getppid()).c_str(), "1", 1);
#endif
  if (::chdir(task.texts[0]) == 0) ::execvp(task.texts[1], task.texts + 1);
  const int reason = errno;
  send_bytes(failure_pipe, &reason, sizeof reason);
  ::_exit(127);
}

// Descendants that left the process group become this process's children as their parents die.
void kill_adopted_children() {
#ifdef __linux__
  DIR* processes = ::opendir("/proc");
  if (processes == nullptr) return;
  while (const dirent* entry = ::readdir(processes)) {
    const auto process = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    siginfo_t state{};
    if (process > 0 && ::waitid(P_PID, static_cast<id_t>(process), &state, WEXITED | WNOHANG | WNOWAIT) == 0)
      ::kill(process, SIGKILL);
  }
  ::closedir(processes);
#endif
}

void wait_for_news(double seconds, bool watch_control) {
  std::array<pollfd, 3> watched = {{{signal_pipe[0], POLLIN, 0},
                                    {watch_control ? kSupervisorControl : -1, POLLIN, 0},
                                    {output_pipe[0], POLLIN, 0}}};
  ::poll(watched.data(), watched.size(), static_cast<int>(std::clamp(seconds * 1000 + 1, 0.0, 3600e3)));
  if (watched[2].revents != 0) job_log.read_from(output_pipe[0]);
  std::array<char, 64> bytes{};
  if (watched[0].revents != 0 && ::read(signal_pipe[0], bytes.data(), bytes.size()) < 0) return;
  if (watched[1].revents != 0) told_to_stop = 1;
}

// It stays a zombie, so that its number cannot be reused while its group is still being signalled.
bool has_exited(pid_t child) {
  siginfo_t state{};
  return ::waitid(P_PID, static_cast<id_t>(child), &state, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         state.si_pid != 0;
}

#ifdef __linux__
// Of a small file under /proc. It ends with a NUL.
template <size_t kSize>
std::array<char, kSize> read_process_file(const char* format, pid_t process) {
  std::array<char, 64> name{};
  std::snprintf(name.data(), name.size(), format, process, process);
  std::array<char, kSize> text{};
  const int file = ::open(name.data(), O_RDONLY | O_CLOEXEC);
  if (::read(file, text.data(), kSize - 1) < 0) text[0] = '\0';
  ::close(file);
  return text;
}

// It, or a descendant that its main thread started.
bool is_stopped(pid_t process, int depth = 0) {
  const auto status = read_process_file<128>("/proc/%d/task/%d/stat", process);
  const char* name_end = std::strrchr(status.data(), ')');
  if (name_end != nullptr && std::strncmp(name_end, ") T", 3) == 0) return true;
  auto children = read_process_file<512>("/proc/%d/task/%d/children", process);
  for (char* next = children.data(); depth < 16;) {
    const auto child = static_cast<pid_t>(std::strtol(next, &next, 10));
    if (child <= 0) break;
    if (is_stopped(child, depth + 1)) return true;
  }
  return false;
}
#else
bool is_stopped(pid_t process) {
  siginfo_t state{};
  return ::waitid(P_PID, static_cast<id_t>(process), &state, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
         state.si_pid != 0;
}
#endif

// Until it exits, this is told to stop, or `deadline`. Returns about how long it was stopped or frozen.
double wait_for_exit(pid_t child, double deadline) {
  constexpr double kLookEvery = 0.25;
  constexpr double kOverslept = 2;  // then this was frozen too, and so was the job
  double paused = 0;
  for (double looked_at = seconds_now();
       !has_exited(child) && told_to_stop == 0 && seconds_now() < deadline;) {
    wait_for_news(std::min(deadline, looked_at + kLookEvery) - seconds_now(), true);
    const double passed = seconds_now() - looked_at;
    if (passed < kLookEvery) continue;
    if (passed > kOverslept || is_stopped(child)) paused += passed;
    looked_at += passed;
  }
  return paused;
}

double cpu_seconds_of_children() {
  rusage usage{};
  ::getrusage(RUSAGE_CHILDREN, &usage);
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

SupervisorReport supervise(const Task& task) {
  const double timeout = task.order.timeout;
  const double cpu_before = cpu_seconds_of_children();
  Pipe failure{};
  if (!make_pipe(failure) || !make_pipe(output_pipe) || ::fcntl(output_pipe[0], F_SETFL, O_NONBLOCK) != 0)
    return {Ending::not_started, errno};
  const double start = seconds_now();
#ifdef __linux__
  // Copying even this small a process takes a tenth of a short job's time, and would count as the job's.
  const pid_t child = ::vfork();  // NOLINT(bugprone-unsafe-functions): posix_spawn cannot call prctl
#else
  const pid_t child = ::fork();
#endif
  if (child == 0) become_command(task, failure[1]);
  if (child < 0) return {Ending::not_started, errno};
  ::close(failure[1]);
  ::close(output_pipe[1]);
  int reason = 0;
  if (::read(failure[0], &reason, sizeof reason) > 0) return {Ending::not_started, reason};
  ::close(failure[0]);

  const double paused = wait_for_exit(child, start + timeout);
  SupervisorReport report{Ending::exited, 0, seconds_now() - start};
  report.paused_tenths = static_cast<uint16_t>(std::min(10 * paused, 65535.0));
  if (!has_exited(child)) {
    report.ending = told_to_stop != 0 ? Ending::stopped : Ending::timed_out;
    ::kill(-child, SIGTERM);
    for (const double end = seconds_now() + kGrace; !has_exited(child) && seconds_now() < end;)
      wait_for_news(end - seconds_now(), false);
  }
  ::kill(-child, SIGKILL);
  ::kill(child, SIGKILL);

  int status = 0;
  rusage usage{};
  ::wait4(child, &status, 0, &usage);
  if (report.ending == Ending::exited && WIFSIGNALED(status))
    report.ending = told_to_stop != 0 ? Ending::stopped : Ending::signalled;
  report.code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
#ifdef __APPLE__
  report.peak_memory = usage.ru_maxrss;
#else
  report.peak_memory = int64_t{usage.ru_maxrss} * 1024;
#endif
  for (pid_t reaped = 0; (reaped = ::waitpid(-1, nullptr, WNOHANG)) >= 0;) {
    if (reaped > 0) continue;
    kill_adopted_children();
    wait_for_news(0.05, false);
  }
#ifdef __APPLE__
  if (is_job(task)) kill_apple_processes_with(mark_name(::getpid()) + "=1");
#endif
  report.cpu_seconds = cpu_seconds_of_children() - cpu_before;
  // Bounded, in case a process that could not be found still writes.
  for (int reads = 0; reads < 64 && job_log.read_from(output_pipe[0]);) ++reads;
  ::close(std::exchange(output_pipe[0], -1));
  return report;
}

// False once the agent has gone, or this has been told to stop.
bool receive_task(Task& task) {
  for (pollfd control{kSupervisorControl, POLLIN, 0}; ::poll(&control, 1, -1) <= 0 || told_to_stop != 0;) {
    if (told_to_stop != 0) return false;
  }
  alignas(cmsghdr) std::array<char, 64> rights{};
  iovec piece{&task.order, sizeof task.order};
  msghdr message{};
  message.msg_iov = &piece;
  message.msg_iovlen = 1;
  message.msg_control = rights.data();
  message.msg_controllen = rights.size();
  if (::recvmsg(kSupervisorControl, &message, MSG_WAITALL) != sizeof task.order) return false;
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header == nullptr || header->cmsg_len != CMSG_LEN(sizeof task.descriptors)) return false;
  std::memcpy(task.descriptors.data(), CMSG_DATA(header), sizeof task.descriptors);
  for (const int descriptor : task.descriptors) ::fcntl(descriptor, F_SETFD, FD_CLOEXEC);

  const size_t pointers = task.order.arguments + task.order.variables + 3;
  task.texts = static_cast<char**>(std::calloc(pointers * sizeof(char*) + task.order.bytes, 1));
  if (task.texts == nullptr) return false;
  char* text = reinterpret_cast<char*>(task.texts + pointers);
  for (size_t got = 0; got < task.order.bytes;) {
    const ssize_t more = ::read(kSupervisorControl, text + got, task.order.bytes - got);
    if (more <= 0) return false;
    got += static_cast<size_t>(more);
  }
  for (size_t index = 0; index + 1 < pointers; ++index) {
    if (index == task.order.arguments + 1) continue;
    task.texts[index] = text;
    text += std::strlen(text) + 1;
  }
  return true;
}

// Starting this program takes longer than a short job does, so it goes on to the next.
void serve() {
  // The pages that a long log or order has touched would count towards the next job's peak memory.
  constexpr size_t kMostKept = 32 << 10;
  for (Task task; receive_task(task); task = {}) {
    SupervisorReport report = supervise(task);
    for (const int descriptor : task.descriptors) ::close(descriptor);
    std::free(static_cast<void*>(task.texts));
    report.stays = static_cast<uint16_t>(report.ending != Ending::not_started && told_to_stop == 0 &&
                                         job_log.size() + task.order.bytes <= kMostKept);
    job_log.send_after(report);
    if (report.stays == 0) return;
  }
}

}  // namespace
}  // namespace nightbench

int main() {
  using namespace nightbench;
  if (::fcntl(kSupervisorControl, F_SETFD, FD_CLOEXEC) != 0) {
    std::fputs("This program supervises jobs for a nightbench agent, which starts it.\n", stderr);
    return 2;
  }
  // A session of its own keeps the terminal's Ctrl-C from reaching the job before the agent has decided.
  ::setsid();
#ifdef __linux__
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
#endif
  if (!make_pipe(signal_pipe) || ::fcntl(signal_pipe[1], F_SETFL, O_NONBLOCK) != 0) return 3;
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGCHLD, SIGPIPE, SIGTERM, SIGINT, SIGHUP}) ::sigaction(number, &action, nullptr);

  serve();
  return 0;
}
