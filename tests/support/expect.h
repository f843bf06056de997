#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstdlib>
#include <string>
#include <thread>

#include "base/clock.h"
#include "base/error.h"
#include "base/names.h"
#include "base/random.h"
#include "base/value.h"

namespace nightbench {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

inline void PrintTo(const Value& value, std::ostream* out) {
  *out << (value.is_text() ? "text " : "") << value.spelled();
}

// The message of the Error that `body` throws.
template <class Body>
std::string error_of(Body&& body) {
  try {
    body();
  } catch (const Error& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

// ops/test-slow sets these variables, to run a test at its full size.
inline uint64_t size_from(const char* variable, uint64_t usual) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoull(text) : usual;
}

// Waits for a condition, for far longer than it should take.
template <class Condition>
bool eventually(Condition&& holds) {
  for (const Seconds deadline = steady_now() + 120; steady_now() < deadline;
       std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    if (holds()) return true;
  }
  return false;
}

// The text with a few bytes removed, repeated, or replaced by ones from `alphabet`.
inline std::string mutated(std::string text, Random& random, std::string_view alphabet) {
  for (uint64_t edits = 1 + random.below(3); edits > 0 && !text.empty(); --edits) {
    const size_t at = random.below(text.size());
    const char other = alphabet[random.below(alphabet.size())];
    switch (random.below(4)) {
      case 0: text.erase(at, 1 + random.below(4)); break;
      case 1: text.insert(at, 1, other); break;
      case 2: text.insert(at, text.substr(random.below(text.size()), 8)); break;
      default: text[at] = other;
    }
  }
  return text;
}

}  // namespace nightbench
