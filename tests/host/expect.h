// The whole framework of the host tests: a check that reports, and an exit status.
#pragma once

#include <iostream>
#include <string>

namespace gpuops::testing {

inline int checks = 0;
inline int failures = 0;
inline std::string context;  // printed with a failure, for checks inside a sweep

inline void expect(bool holds, const char* condition, const char* file, int line) {
  constexpr int kFailuresShown = 20;
  ++checks;
  if (holds || ++failures > kFailuresShown) return;
  std::cerr << file << ':' << line << ": expected " << condition << ' ' << context << '\n';
}

inline int finish() {
  std::cout << checks << " checks, " << failures << " of them wrong\n";
  return failures == 0 ? 0 : 1;
}

}  // namespace gpuops::testing

#define EXPECT(condition) gpuops::testing::expect(condition, #condition, __FILE__, __LINE__)
