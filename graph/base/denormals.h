#pragma once

#include <cstdint>

namespace plait {

/// While it lives, this thread computes in plait's floating-point mode: it rounds to nearest, traps nothing, and treats
/// denormal numbers as zero, because they can be a hundred times slower. All threads then give the same bits, whatever
/// mode the host program uses. The destructor restores the host's mode.
class FlushDenormals {
 public:
  FlushDenormals() : saved_(mode()) {
    if (differs()) set_mode((saved_ & ~kControlBits) | kOurMode);
  }

  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

  ~FlushDenormals() {
    if (differs()) set_mode(saved_);
  }

 private:
  bool differs() const { return (saved_ & kControlBits) != kOurMode; }

#if defined(__x86_64__)
  // MXCSR, with "flush to zero" and "denormals are zero" set and all exceptions masked.
  static constexpr uint64_t kControlBits = 0xffc0;
  static constexpr uint64_t kOurMode = 0x9fc0;
  static uint64_t mode() { return __builtin_ia32_stmxcsr(); }
  static void set_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(mode); }
#elif defined(__aarch64__)
  // FPCR: bit 24 flushes inputs and results, bits 22 and 23 choose the rounding, and the lower ones enable traps.
  static constexpr uint64_t kControlBits = 0x1c09f00;
  static constexpr uint64_t kOurMode = 0x1000000;
  static uint64_t mode() {
    uint64_t fpcr = 0;
    asm volatile("mrs %0, fpcr" : "=r"(fpcr));
    return fpcr;
  }
  static void set_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
  static constexpr uint64_t kControlBits = 0;
  static constexpr uint64_t kOurMode = 0;
  static uint64_t mode() { return 0; }
  static void set_mode(uint64_t /*mode*/) {}
#endif

  uint64_t saved_;
};

}  // namespace plait
