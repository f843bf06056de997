// Stands in for the driver's library. Of its four GPUs, the first is at its power limit, the second may not
// be opened, the third is hot and in use, and the last is partitioned. With FAKE_GPUS set, all four are like
// the first, and NVLink joins the first to the third, and the second to the fourth.

#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

constexpr int kUninitialized = 1;
constexpr int kInvalidArgument = 2;
constexpr int kNotSupported = 3;
constexpr int kNoPermission = 4;
constexpr int kNotFound = 6;
constexpr int kInsufficientSize = 7;

struct Card {
  unsigned index;
  unsigned long long millijoules = 0;

  unsigned kind() const;
  std::string uuid() const {
    std::string text = "GPU-";
    for (const size_t digits : {8U, 4U, 4U, 4U, 12U})
      text += std::string(digits, static_cast<char>('a' + index)) + "-";
    return text.substr(0, text.size() - 1);
  }
};

const bool alike = std::getenv("FAKE_GPUS") != nullptr;
int users = 0;
Card cards[] = {{0}, {1}, {2}, {3}};

unsigned Card::kind() const { return alike ? 0 : index; }

int put(char* buffer, unsigned size, const std::string& text) {
  if (users == 0) return kUninitialized;
  return std::snprintf(buffer, size, "%s", text.c_str()) < static_cast<int>(size) ? 0 : kInsufficientSize;
}

template <class Answer>
int about(void* device, Answer answer) {
  if (users == 0) return kUninitialized;
  return device != nullptr ? answer(*static_cast<Card*>(device)) : kInvalidArgument;
}

template <class T, class Value>
int give(T* out, Value value) {
  *out = static_cast<T>(value);
  return users > 0 ? 0 : kUninitialized;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int nvmlInit_v2() { return ++users > 0 ? 0 : kUninitialized; }
int nvmlShutdown() { return users-- > 0 ? 0 : kUninitialized; }
int nvmlSystemGetDriverVersion(char* text, unsigned size) { return put(text, size, "580.1"); }
int nvmlSystemGetCudaDriverVersion_v2(int* version) { return give(version, 12080); }
int nvmlDeviceGetCount_v2(unsigned* count) { return give(count, 4); }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** device) {
  return cards[index].kind() == 1 ? kNoPermission : give(device, &cards[index]);
}

int nvmlDeviceGetHandleByUUID(const char* uuid, void** device) {
  for (const Card& card : cards) {
    if (card.uuid() == uuid) return nvmlDeviceGetHandleByIndex_v2(card.index, device);
  }
  return kNotFound;
}

int nvmlDeviceGetName(void* device, char* text, unsigned size) {
  return about(device, [&](Card& card) { return put(text, size, "Card " + std::to_string(card.kind())); });
}

int nvmlDeviceGetUUID(void* device, char* text, unsigned size) {
  return about(device, [&](Card& card) { return put(text, size, card.uuid()); });
}

int nvmlDeviceGetMemoryInfo(void* device, unsigned long long* total_free_used) {
  total_free_used[1] = total_free_used[2] = 1;
  return about(device, [&](Card& card) { return give(total_free_used, (8ULL + card.kind()) << 30); });
}

int nvmlDeviceGetEnforcedPowerLimit(void* device, unsigned* milliwatts) {
  return about(device,
               [&](Card& card) { return card.kind() == 0 ? give(milliwatts, 350'000) : kNotSupported; });
}

int nvmlDeviceGetMigMode(void* device, unsigned* current, unsigned* pending) {
  return about(device, [&](Card& card) {
    return card.kind() == 3 ? give(current, 1) + give(pending, 1) : kNotSupported;
  });
}

int nvmlDeviceGetP2PStatus(void* device, void* other, int capability, int* status) {
  return about(device, [&](Card& card) {
    const bool is_joined = alike && capability == 2 && card.index % 2 == static_cast<Card*>(other)->index % 2;
    return give(status, is_joined ? 0 : 5);
  });
}

int nvmlDeviceGetTopologyCommonAncestor(void* device, void* /*other*/, int* level) {
  return about(device, [&](Card& /*card*/) { return give(level, 30); });
}

int nvmlDeviceGetClockInfo(void* device, unsigned clock, unsigned* megahertz) {
  return about(device, [&](Card& card) {
    return give(megahertz, (clock == 1 ? 1200 : clock == 2 ? 9000 : 0) + card.kind());
  });
}

// Only under its older name.
int nvmlDeviceGetCurrentClocksThrottleReasons(void* device, unsigned long long* reasons) {
  return about(device, [&](Card& card) { return give(reasons, card.kind() == 2 ? 0x4C : 0x6); });
}

int nvmlDeviceGetComputeRunningProcesses_v3(void* device, unsigned* count, void* /*processes*/) {
  return about(device, [&](Card& card) {
    return card.kind() == 2 ? give(count, 1) + kInsufficientSize : give(count, 0);
  });
}

int nvmlDeviceGetTotalEnergyConsumption(void* device, unsigned long long* millijoules) {
  return about(device, [&](Card& card) {
    return alike || card.kind() == 2 ? give(millijoules, card.millijoules += 1500) : kNotSupported;
  });
}
}
// NOLINTEND(readability-identifier-naming)
