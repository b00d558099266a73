#include "plait/models/schema/input_scaling.h"

#include <algorithm>
#include <cmath>

#include "plait/graph/builtins/builtins.h"

namespace plait {
namespace {

/// The values that follow `input` in a single chain, keep its number of elements, and combine it with no more than a
/// fixed number for each channel. Whatever ops spell a model's preprocessing, it is a start of this chain.
std::vector<Value> preprocessing_chain(const Graph& graph, const Value& input) {
  constexpr int64_t kMaxChannels = 4;
  std::vector<Value> outputs;
  for (const auto& [name, value] : graph.outputs()) outputs.push_back(value);
  std::vector<std::vector<Value>> readers(graph.size());
  std::vector<bool> reads_data(graph.size());
  for (const Value& value : ancestors(outputs)) {
    reads_data[value.id()] = value.is(input_op());
    for (const Value& operand : value.inputs()) {
      readers[operand.id()].push_back(value);
      if (reads_data[operand.id()]) reads_data[value.id()] = true;
    }
  }
  std::vector<Value> chain;
  for (Value last = input; readers[last.id()].size() == 1; last = chain.back()) {
    const Value next = readers[last.id()][0];
    const bool simple = std::ranges::all_of(next.inputs(), [&](const Value& operand) {
      return operand == last || (!reads_data[operand.id()] && operand.shape().count() <= kMaxChannels);
    });
    if (!simple || next.shape().count() != input.shape().count() || next.type().kind != Kind::real) break;
    chain.push_back(next);
  }
  return chain;
}

}  // namespace

double white_scaled_by_graph(const Model& model, const Value& input) {
  // Dividing by 255 and then by ImageNet's deviations leaves black and white 4.4 apart.
  constexpr double kMaxScaledSpan = 8;
  constexpr double kMinScaledSpan = kMaxScaledSpan / 16;
  // The mean of any natural set of 8-bit pictures lies above this.
  constexpr double kMinByteMean = 30;
  constexpr double kWhite = 255;
  constexpr int64_t kMaxProbeSize = 1 << 24;

  const std::vector<Value> chain = preprocessing_chain(model.graph(), input);
  if (chain.empty() || input.shape().count() == 0 || input.shape().count() > kMaxProbeSize) return 0;
  // Integers that are not first made real may be indices, which the probes would overrun.
  if (input.type().kind == Kind::integer && chain[0].inputs().size() > 1) return 0;
  const auto responses = [&](double shade) {
    std::vector<double> first_elements;
    for (const Tensor& result : model.eval(chain, {{input, Tensor::full(input.shape().at(1), shade)}})) {
      first_elements.push_back(result.at(0));
    }
    return first_elements;
  };
  const std::vector<double> black = responses(0);
  const std::vector<double> grey = responses(kWhite / 3);
  const std::vector<double> white = responses(kWhite);
  bool scales = false;
  double divisor = 0;
  double last_span = 0;
  for (size_t i = 0; i < chain.size(); ++i) {
    const double span = white[i] - black[i];
    const bool affine = std::abs(grey[i] - black[i] - span / 3) < 1e-3 * std::abs(span);
    if (!affine) break;
    scales = std::abs(span) <= kMaxScaledSpan || (std::abs(span - kWhite) < 1 && black[i] <= -kMinByteMean);
    last_span = std::abs(span);
    for (const double usual : {255, 1023, 4095, 16383, 65535}) {
      if (divisor == 0 && std::abs(last_span * usual / kWhite - 1) < 0.01) divisor = usual;
    }
  }
  if (!scales || divisor > 0) return scales ? divisor : 0;
  // Without a plain division, white is that of the least depth whose pixels the graph leaves well apart.
  for (const double usual : {255, 4095}) {
    if (last_span * usual / kWhite >= kMinScaledSpan) return usual;
  }
  return 65535;
}

}  // namespace plait
