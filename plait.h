#pragma once

#include "plait/frontends/data/arrays.h"
#include "plait/frontends/data/csv_output.h"
#include "plait/frontends/data/read.h"
#include "plait/frontends/mpi/cluster.h"
#include "plait/frontends/onnx/onnx.h"
#include "plait/frontends/report/mosaic_file.h"
#include "plait/graph/autodiff.h"
#include "plait/graph/builtins/builtins.h"
#include "plait/graph/graph.h"
#include "plait/graph/io/archive.h"
#include "plait/graph/io/dot.h"
#include "plait/graph/io/model_file.h"
#include "plait/graph/model.h"
#include "plait/graph/op.h"
#include "plait/graph/program.h"
#include "plait/graph/runtime/profile.h"

#include "plait/models/models.h"

#include "plait/ops/ops.h"

#include "plait/optim/optim.h"
