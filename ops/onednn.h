#pragma once

#include "plait/ops/product.h"

/// All that plait asks of oneDNN. Its calls run on the calling thread alone.
namespace plait::onednn {

/// Whether oneDNN computes a product of evenly spaced matrices faster than our own kernels do.
bool suits(const Product& product, bool transpose_b);

void multiply(const Product& product, bool transpose_b);

}  // namespace plait::onednn
