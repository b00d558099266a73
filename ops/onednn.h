#pragma once

#include "plait/ops/product.h"

/// All that plait asks of oneDNN. Its calls run on the calling thread alone.
namespace plait::onednn {

/// A product of evenly spaced float32 matrices.
void multiply(const Product& product, bool transpose_b);

}  // namespace plait::onednn
