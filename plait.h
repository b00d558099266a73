#pragma once

#include "plait/graph/autodiff.h"
#include "plait/graph/builtins.h"
#include "plait/graph/graph.h"
#include "plait/graph/model.h"
#include "plait/graph/op.h"
#include "plait/graph/profile.h"
#include "plait/graph/program.h"

#include "plait/ops/ops.h"
