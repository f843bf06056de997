#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace nightbench {

// The `file` of a sweep that was typed in place of one. Its lines mean nothing to its user.
inline constexpr const char* kTypedSweep = "the command line";

// Where in the user's input something stands. Lines and columns count from 1; 0 means unknown.
struct Place {
  std::string file;
  int line = 0;
  int column = 0;

  std::string text() const;
};

// The kind of an error. The command line turns it into an exit code, and an engine into a result's status.
enum class Fault { input, environment, unsupported, out_of_memory, disk_full };

// The one exception that nightbench throws. what() is a whole message for the user, place included.
class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}
  Fault fault() const { return fault_; }
  // True if the request itself is at fault, so that repeating it will not help.
  bool is_refusal() const { return fault_ == Fault::input || fault_ == Fault::unsupported; }

 private:
  Fault fault_;
};

template <class... Args>
Error input_error(fmt::format_string<Args...> format, Args&&... args) {
  return {Fault::input, fmt::format(format, std::forward<Args>(args)...)};
}

template <class... Args>
Error error_at(const Place& place, fmt::format_string<Args...> format, Args&&... args) {
  return {Fault::input, place.text() + ": " + fmt::format(format, std::forward<Args>(args)...)};
}

template <class... Args>
Error environment_error(fmt::format_string<Args...> format, Args&&... args) {
  return {Fault::environment, fmt::format(format, std::forward<Args>(args)...)};
}

template <class... Args>
Error unsupported_error(fmt::format_string<Args...> format, Args&&... args) {
  return {Fault::unsupported, fmt::format(format, std::forward<Args>(args)...)};
}

// Makes the error "cannot ACTION SUBJECT: <errno's text>". Call it straight after the call that failed. A
// full disk or quota gives Fault::disk_full, whatever `fault` is.
Error errno_error(const char* action, const std::string& subject, Fault fault = Fault::environment);

// Runs `body`, and puts `context` in front of the message of any Error that it throws.
template <class Body>
auto with_context(std::string_view context, Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (const Error& error) {
    throw Error(error.fault(), std::string(context) + ": " + error.what());
  }
}

}  // namespace nightbench
