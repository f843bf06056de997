#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/clock.h"
#include "base/immovable.h"
#include "protocol/keys.h"
#include "protocol/messages.h"

namespace nightbench {

struct RemoteTarget {
  Remote coordinator;
  KeyPair keys;  // our own
};

// A coordinator's local socket, or its address on the network.
using Target = std::variant<Path, RemoteTarget>;

std::string describe(const Target& target);

// A DEALER socket to a coordinator. It reconnects by itself, and queues nothing while it is cut off, so
// that no stale message arrives later. For one thread.
class Connection : Immovable {
 public:
  explicit Connection(const Target& target);
  ~Connection();

  // Never blocks. False when there is no link.
  bool send(const Message& message);

  struct Activity {
    bool linked = false;   // a link has just come up
    bool cut = false;      // a link has gone down
    bool refused = false;  // the coordinator did not accept our key
    std::vector<std::string> frames;
  };
  // Returns when something happens, when one of `descriptors` is readable, or after `timeout`.
  Activity wait(Seconds timeout, const std::vector<int>& descriptors = {});

 private:
  struct Sockets;
  std::unique_ptr<Sockets> sockets_;
};

// What to throw when a coordinator does not accept a key.
Error refused_key(const Target& target);
// Decodes a frame from the coordinator. A Refusal is thrown as an Error.
Message read_answer(std::string_view frame);

// Sends requests that are safe to repeat, one at a time, and reuses the connection while it works.
class Requester {
 public:
  // `patience` limits the time to reach the coordinator. Once reached, it has minutes to answer.
  Requester(Target target, Seconds patience) : target_(std::move(target)), patience_(patience) {}

  // A refusal is thrown as its error.
  template <class Answer>
  Answer ask(const Message& question) {
    Message answer = exchange(question);
    if (auto* expected = std::get_if<Answer>(&answer)) return std::move(*expected);
    throw environment_error("the coordinator at {} gave an answer of the wrong kind", describe(target_));
  }

  // Like ask(), for a question that has several kinds of answer.
  Message exchange(const Message& question);

 private:
  Target target_;
  Seconds patience_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace nightbench
