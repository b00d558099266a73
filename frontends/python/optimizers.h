#pragma once

#include "plait/frontends/python/binding.h"
#include "plait/optim/optim.h"

PLAIT_WORDS(Sampling, "shuffled", "with_replacement", "in_order");
PLAIT_WORDS(OnDivergence, "fail", "stop");
PLAIT_RECORD(Summary, it.loss, to_string(it.stop_reason), plait::python::to_str(it.divergence), it.steps, it.epochs,
             it.iterations, it.evaluations, it.seconds, it.resumed_at_step, it.best_step, it.validation_loss);
