#pragma once

// All that a user needs for training. The headers beside this one are public, and each sub-folder has one job:
//
//   loop/        The loops behind `minimize`: epochs, callbacks, and recovery from a divergence.
//   steppers/    The optimizers, one step at a time.
//   loss/        Work on a loss's graph and its feeds: gradients, the cache of frozen layers, and diagnosis.
//   checkpoint/  Saving and restoring a run, and recognizing its data and its loss.
//   vectors/     Threaded SIMD passes over the flat vectors that the optimizers work on.

#include "plait/optim/gradient_check.h"
#include "plait/optim/minimize.h"
#include "plait/optim/model_objective.h"
#include "plait/optim/stepper.h"
