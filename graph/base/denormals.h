#pragma once

#include <cstdint>

namespace plait {

/// While it lives, this thread reads and writes denormal numbers as zero: they can be a hundred times slower.
class FlushDenormals {
 public:
  FlushDenormals() : saved_(mode()) {
    if ((saved_ & kFlush) != kFlush) set_mode(saved_ | kFlush);
  }

  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

  ~FlushDenormals() {
    if ((saved_ & kFlush) != kFlush) set_mode(saved_);
  }

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kFlush = 0x8040;  // MXCSR's "flush to zero" and "denormals are zero".
  static uint64_t mode() { return __builtin_ia32_stmxcsr(); }
  static void set_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(mode); }
#else
  static constexpr uint64_t kFlush = 0;
  static uint64_t mode() { return 0; }
  static void set_mode(uint64_t /*mode*/) {}
#endif

  uint64_t saved_;
};

}  // namespace plait
