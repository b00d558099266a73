#include "plait/optim/objective.h"

#include <algorithm>
#include <cmath>

#include "plait/graph/base/error.h"
#include "plait/graph/base/tuning.h"
#include "plait/optim/vectors/vector_pass.h"

namespace plait {

std::optional<size_t> Objective::output_of(const Value& /*parameter*/) const {
  fail(Setting{"groups"}, " name parameters, which only the objective of a model has");
}

double Objective::evaluate_into(const Tensor& gradient) {
  if (gradient.dtype() != point().dtype() || gradient.size() != point().size()) {
    fail("the gradient needs ", point().size(), " elements of ", point().dtype(), ", not ", gradient.size(), " of ",
         gradient.dtype());
  }
  const double loss = evaluate();
  stream_gradient([&](const GradientPiece& piece) { optim::store_piece(piece, gradient); });
  return loss;
}

FunctionObjective::FunctionObjective(Function function, Tensor point, int threads)
    : function_(std::move(function)), point_(std::move(point)), team_(threads) {
  if (!function_) fail("an objective needs a function");
  if (point_.size() == 0 || !is_real(point_.dtype())) fail("an objective's point must hold reals, not ", point_);
  gradient_ = optim::zeros_like(point_);
}

void FunctionObjective::stream_gradient(FunctionRef<void(const GradientPiece&)> consume) {
  team_.run_ranges(gradient_.size(), [&](int part, int64_t first, int64_t end) {
    for (int64_t begin = first; begin < end; begin += tuning::kChunkElements) {
      const int64_t count = std::min(tuning::kChunkElements, end - begin);
      consume({Chunk{0, begin, count, gradient_.bytes() + begin * size_of(gradient_.dtype()), part}});
    }
  });
}

std::string FunctionObjective::diagnose() {
  if (const double loss = evaluate(); !std::isfinite(loss)) return text("the function gave the loss ", loss);
  for (int64_t i = 0; i < gradient_.size(); ++i) {
    if (!std::isfinite(gradient_.at(i))) return text("the function gave ", gradient_.at(i), " as gradient element ", i);
  }
  return {};
}

}  // namespace plait
