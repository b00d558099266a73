#pragma once

#include <memory>
#include <span>
#include <vector>

#include "plait/graph/base/function_ref.h"
#include "plait/graph/model.h"

namespace plait {

struct ProgramOptions {
  /// Whether dropout acts, and which branch `if_training` takes.
  bool training = false;
  /// How many of the last outputs are streamed: see `Program::stream`.
  size_t streamed = 0;
  /// The updates that each run computes for `Program::commit`: all or some of `Graph::updates`.
  std::vector<Value> updates;
};

/// A piece of a streamed output, small enough to be in the first-level cache.
struct Chunk {
  size_t output;  ///< The output's position among the streamed ones.
  int64_t begin;  ///< The position of its first element in that output.
  int64_t count;
  const void* data;  ///< The elements have the model's precision.
  int part;          ///< This is below the team's size. The chunks of one part come in turn, in a repeatable order.
};

/// A list of values, compiled to run with a model's current weights. A plan is made when a batch size first needs it,
/// and serves a range of sizes. Further runs on as many rows allocate nothing. One thread at a time may use a Program.
class Program {
 public:
  /// The values may belong to the model's graph or to a copy of it: inputs and parameters are matched by name.
  Program(const Model& model, const std::vector<Value>& outputs, const ProgramOptions& options = {});
  Program(Program&& other) noexcept;
  Program& operator=(Program&& other) noexcept;
  ~Program();

  /// Binds the feeds, runs on all their rows, and returns the outputs.
  const std::vector<Tensor>& operator()(const Feeds& feeds = {}) &;
  /// A temporary program returns its outputs by value, because a reference to them would dangle.
  std::vector<Tensor> operator()(const Feeds& feeds = {}) && { return (*this)(feeds); }

  /// Checks the feeds and keeps them for the following runs.
  void bind(const Feeds& feeds);
  /// The rows of the bound feeds; 0 if no input that the program needs has any.
  int64_t rows() const;

  /// Runs on all the bound rows, and returns the outputs that are not streamed. The next run reuses the memory of those
  /// tensors of which the caller has kept no handle.
  const std::vector<Tensor>& run() &;
  std::vector<Tensor> run() && { return run(); }
  /// Runs on the listed rows, which each thread gathers as it comes to them.
  const std::vector<Tensor>& run(std::span<const int64_t> rows) &;
  std::vector<Tensor> run(std::span<const int64_t> rows) && { return run(rows); }

  /// After a run, hands each element of the streamed outputs to `consume` once, from several threads. The threads'
  /// shares of a gradient are added up on the way, so that an optimizer's update makes the only pass over memory.
  /// `consume` may change the model's weights.
  void stream(FunctionRef<void(const Chunk&)> consume);

  /// Gives the model's states the new values that the last run computed. A second call for one run does nothing.
  void commit();
  /// The first update to which the last run gave an infinity or a NaN, or an empty Value. Such a run is best skipped.
  Value non_finite_update() const;

  /// Sets the training step of the next run, which with the model's seed and the row decides its random numbers. Each
  /// run advances the step by one. A program for training starts at the `training_step` that its model had when the
  /// program was made, and any other at 0.
  void set_step(int64_t step);

  /// The most threads that any kernel of the last run used.
  int threads_used() const;

  /// The bytes that a run on this many rows needs, beside the weights and the feeds.
  int64_t memory(int64_t rows) const;

 private:
  friend class Model;
  struct State;

  /// Runs once, and keeps neither the feeds nor the outputs, nor much memory.
  std::vector<Tensor> run_and_release(const Feeds& feeds);
  /// The bytes of working memory that the program keeps between runs.
  int64_t bytes_held() const;

  std::unique_ptr<State> state_;
};

}  // namespace plait
