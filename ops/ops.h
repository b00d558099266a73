#pragma once

#include "plait/ops/conv/conv.h"
#include "plait/ops/elementwise/activations.h"
#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/elementwise/comparison.h"
#include "plait/ops/elementwise/exponential.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/loss/losses.h"
#include "plait/ops/loss/softmax.h"
#include "plait/ops/matmul/matmul.h"
#include "plait/ops/noise/noise.h"
#include "plait/ops/pool/pool.h"
#include "plait/ops/reduce/reduce.h"
