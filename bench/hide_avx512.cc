// Preloaded, this hides AVX-512 from a program's libraries. JAX's matrix products heed no setting, and ask the
// processor itself. So Linux is told to trap the CPUID instruction, and the trap answers in its place.

#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

constexpr unsigned kExtendedFeatures = 7;
constexpr unsigned kAvx512 = bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL;
constexpr unsigned char kCpuid[] = {0x0f, 0xa2};

bool trap_cpuid(bool on) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, on ? 0 : 1) == 0; }

void answer_cpuid(int /*signal*/, siginfo_t* info, void* context) {
  greg_t* const registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const void* instruction = nullptr;
  std::memcpy(&instruction, &registers[REG_RIP], sizeof instruction);
  if (info->si_code != SI_KERNEL || std::memcmp(instruction, kCpuid, sizeof kCpuid) != 0) {
    std::signal(SIGSEGV, SIG_DFL);  // This is a real fault, which happens again on return.
    return;
  }
  const auto leaf = static_cast<unsigned>(registers[REG_RAX]);
  const auto subleaf = static_cast<unsigned>(registers[REG_RCX]);
  unsigned a = 0, b = 0, c = 0, d = 0;
  trap_cpuid(false);
  __cpuid_count(leaf, subleaf, a, b, c, d);
  trap_cpuid(true);
  registers[REG_RAX] = a;
  registers[REG_RBX] = leaf == kExtendedFeatures && subleaf == 0 ? b & ~kAvx512 : b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += sizeof kCpuid;
}

[[gnu::constructor]] void hide_avx512() {
  if (__builtin_cpu_init(); !__builtin_cpu_supports("avx512f")) return;
  unsetenv("LD_PRELOAD");  // The compiler that torch.compile starts handles SIGSEGV itself.
  struct sigaction action {};
  action.sa_sigaction = answer_cpuid;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, nullptr);
  if (!trap_cpuid(true)) {
    std::perror("cannot hide AVX-512, which needs cpuid_fault in /proc/cpuinfo");
    _exit(1);
  }
}

}  // namespace
