#pragma once

#include <vector>

#include "plait/graph/op.h"

namespace plait {

/// The sizes of a matmul node, which multiplies [m, k] by [k, n] once the transposes are done.
struct MatmulSizes {
  MatmulSizes(const Value& a, const Value& b, const Attributes& attributes)
      : transpose_a(attributes.flag("transpose_a")),
        transpose_b(attributes.flag("transpose_b")),
        m(a.shape()[transpose_a ? 1 : 0]),
        k(a.shape()[transpose_a ? 0 : 1]),
        n(b.shape()[transpose_b ? 0 : 1]) {}

  explicit MatmulSizes(const Value& node) : MatmulSizes(node.input(0), node.input(1), node.attributes()) {}

  bool transpose_a;
  bool transpose_b;
  Dim m;
  Dim k;
  Dim n;
};

/// The fraction of the processor's multiplications that dot products of length `k` make use of.
double use_in_dots(const MachineModel& machine, int64_t k, DType dtype);

/// The same for the register tiles of a packed [k, n] matrix.
double use_when_packed(const MachineModel& machine, int64_t k, int64_t n, DType dtype);

/// Whether a kernel may keep a packed copy of B from one tile to the next.
bool keeps_packed_copy(const MatmulSizes& sizes, const Target& target);

/// The kernel that calls our own GEMM, or our dot products if B is transposed.
Kernel matmul_kernel(const KernelSpec& spec);

std::vector<KernelCandidate> matmul_candidates(const KernelSpec& spec, const Target& target);

}  // namespace plait
