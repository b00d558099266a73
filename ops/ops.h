#pragma once

#include "plait/ops/activations.h"
#include "plait/ops/arithmetic.h"
#include "plait/ops/comparison.h"
#include "plait/ops/conv.h"
#include "plait/ops/exponential.h"
#include "plait/ops/layout.h"
#include "plait/ops/losses.h"
#include "plait/ops/matmul.h"
#include "plait/ops/noise.h"
#include "plait/ops/pool.h"
#include "plait/ops/reduce.h"
#include "plait/ops/softmax.h"
