#include "protocol/sockets.h"

#include <sys/resource.h>
#include "protocol/connection.h"
#include "protocol/listener.h"
#include "tests/support/expect.h"

namespace nightbench {

class Sockets : public testing::Test {
 protected:
  // A socket that can send what a Connection would not, and that tells of each link that it loses.
  zmq::socket_t dial(bool encrypted) {
    zmq::socket_t socket(context, zmq::socket_type::dealer);
    socket.set(zmq::sockopt::linger, 0);
    if (encrypted) {
      socket.set(zmq::sockopt::curve_serverkey, server.public_key);
      socket.set(zmq::sockopt::curve_publickey, known.public_key);
      socket.set(zmq::sockopt::curve_secretkey, known.secret_key);
    }
    zmq_socket_monitor(socket.handle(), "inproc://lost", ZMQ_EVENT_DISCONNECTED);
    lost.connect("inproc://lost");
    socket.connect("tcp://" + remote.address);
    return socket;
  }

  void expect_cut_off_unheard(zmq::socket_t& socket) {
    EXPECT_TRUE(eventually([&] {
      EXPECT_THAT(listener.receive(0, never), testing::IsEmpty());
      return !take_frames(lost).empty();
    }));
    zmq_socket_monitor(socket.handle(), nullptr, 0);
    Connection member(RemoteTarget{remote, known});
    EXPECT_EQ(first_word_of(member).frame, encode_message(message::Goodbye{}));
  }

  Incoming first_word_of(Connection& member) {
    std::vector<Incoming> heard;
    eventually([&] {
      if (member.wait(0).linked) member.send(message::Goodbye{});
      return !(heard = listener.receive(0, never)).empty();
    });
    return heard.at(0);
  }

  ScratchFolder folder;
  Wakeup never;
  KeyPair server = KeyPair::generate();
  KeyPair known = KeyPair::generate();
  Listener listener{folder.path() / "socket"};
  Remote remote{fmt::format("127.0.0.1:{}",
                            listener.listen("127.0.0.1:0", server,
                                            [&](const std::string& key) { return key == known.public_key; })),
                server.public_key};
  zmq::context_t context;
  zmq::socket_t lost{context, zmq::socket_type::pair};
};

TEST_F(Sockets, RefuseAnUnknownKey) {
  Connection stranger(RemoteTarget{remote, KeyPair::generate()});
  EXPECT_TRUE(eventually([&] {
    stranger.send(message::Goodbye{});
    EXPECT_THAT(listener.receive(0, never), testing::IsEmpty());
    return stranger.wait(0).refused;
  }));
}

TEST_F(Sockets, SayWhoIsSpeakingAndCanCutThemOff) {
  Connection member(RemoteTarget{remote, known});
  const Incoming heard = first_word_of(member);
  EXPECT_EQ(heard.peer.key, known.public_key);
  listener.send(heard.peer, "answer");
  EXPECT_TRUE(eventually([&] { return member.wait(0).frames == std::vector<std::string>{"answer"}; }));
  known = KeyPair::generate();
  Listener::cut(heard);
  EXPECT_TRUE(eventually([&] {
    listener.receive(0, never);
    return member.wait(0).refused;
  }));
}

TEST_F(Sockets, RefusePlainText) {
  zmq::socket_t socket = dial(false);
  put_frame(socket, encode_message(message::ListAgents{}));
  expect_cut_off_unheard(socket);
}

TEST_F(Sockets, RefuseAnOversizedMessage) {
  const std::string huge(kMaxMessageBytes + 2048, 'x');
  EXPECT_THAT(error_of([&] { encode_message(message::Chunk{0, "", huge}); }), HasSubstr("above the limit"));
  zmq::socket_t socket = dial(true);
  put_frame(socket, huge);
  expect_cut_off_unheard(socket);
}

TEST_F(Sockets, RefuseAMessageOfSeveralFrames) {
  zmq::socket_t socket = dial(true);
  for (int frame = 0; frame < 1000; ++frame) put_frame(socket, "part", true);
  put_frame(socket, encode_message(message::ListAgents{}));
  expect_cut_off_unheard(socket);
}

TEST_F(Sockets, CutOffAPeerWhoseMessageNeverEnds) {
  zmq::socket_t socket = dial(true);
  // ZeroMQ sends nothing of a message before it has the whole, so the parts share their bytes.
  const std::string part(size_t{8} << 20, 'x');
  constexpr int kParts = 500;
  for (int index = 1; index <= kParts; ++index) {
    socket.send(zmq::message_t(const_cast<char*>(part.data()), part.size(), nullptr),
                index < kParts ? zmq::send_flags::sndmore : zmq::send_flags::none);
  }
  const auto peak_bytes = [] {
    rusage usage{};
    ::getrusage(RUSAGE_SELF, &usage);
    return int64_t{usage.ru_maxrss} * (std::filesystem::exists("/proc/self") ? 1024 : 1);
  };
  const int64_t before = peak_bytes();
  expect_cut_off_unheard(socket);
  EXPECT_LT(peak_bytes() - before, int64_t{2} << 30);
}

}  // namespace nightbench
