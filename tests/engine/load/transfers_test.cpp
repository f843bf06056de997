#include "engine/load/transfers.h"

#include <future>

#include "tests/support/expect.h"
#include "tests/support/loopback.h"

namespace nightbench {

// llama-server closes a connection after a stream, without saying that it will.
TEST(Transfers, ARequestThatMeetsAClosedConnectionIsSentOnANewOneHoweverOften) {
  constexpr int kRounds = 14;
  const Descriptor listening = listen_on_loopback();
  auto server = std::async(std::launch::async, [&] {
    for (int connection = 0; connection < kRounds; ++connection) {
      const Descriptor client(::accept(listening.get(), nullptr, nullptr));
      std::string piece(1 << 16, ' ');
      size_t got = 0;
      do {
        got = read_some(client, piece.data(), piece.size(), "a request");
      } while (got > 0 && piece[got - 1] != '$');
      write_all(client, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", "an answer");
      if (connection + 1 < kRounds) read_some(client, piece.data(), 1, "the next request");
    }
  });

  struct Request : Transfer {
    bool on_bytes(int64_t /*status*/, std::string_view /*bytes*/) noexcept override { return true; }
  } request;
  request.body = "$";
  const Endpoint endpoint(url_of(listening), std::nullopt);
  Transfers transfers(endpoint);
  for (int round = 0; round < kRounds; ++round) {
    transfers.start(request, "/");
    while (transfers.take_ended() == nullptr) transfers.step(steady_now() + 1);
    EXPECT_EQ(request.failure, std::nullopt);
    EXPECT_EQ(request.status, 200);
  }
  ::shutdown(listening.get(), SHUT_RDWR);
  server.wait();
}

}  // namespace nightbench
