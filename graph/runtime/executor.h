#pragma once

#include <memory>
#include <span>
#include <vector>

#include "plait/graph/compiler/plan.h"
#include "plait/graph/program.h"
#include "plait/graph/runtime/binding.h"
#include "plait/graph/runtime/profile.h"

namespace plait {

/// A plan with its memory, ready to run on a model's weights.
class Executor {
 public:
  Executor(Plan plan, const Model& model, const Binding& binding);

  const Plan& plan() const { return plan_; }

  /// Computes the outputs from the listed rows of the feeds, or from all if none is listed. If the rows are spread
  /// among workers, `places` has the place in the whole batch of each that this one is to take.
  void run(const Binding& binding, std::span<const int64_t> rows, std::span<const int64_t> places, Random random,
           std::vector<Tensor>& outputs);

  void stream(FunctionRef<void(const Chunk&)> consume);

 private:
  /// A slot's address for a thread and a tile.
  struct Address {
    std::byte* at(int part, int64_t first_row) const { return base + part * per_part + first_row * per_row; }

    std::byte* base = nullptr;
    int64_t per_part = 0;
    int64_t per_row = 0;
  };

  struct Load {
    size_t input = 0;  ///< In the binding.
    Address buffer;    ///< For rows that have to be gathered or converted.
    bool in_place = false;
  };

  struct Tile {
    int part;
    int64_t first_row;
    int64_t rows;
    bool first;
    bool last;
  };

  Address address_of(int slot, const Model& model);
  void attach(const Binding& binding, std::vector<Tensor>& outputs);
  void run_stage(const Stage& stage, size_t first_timer);
  void share_step(const Step& step, const Tile& tile);
  void run_step(const Step& step, const Tile& tile, int share);
  void run_row_by_row(const Step& step, Call call, void** operands) const;
  void load(const Step& step, const Call& call) const;
  void mail(const Sum& sum, int part) const;
  const void* add_copies(const Sum& sum, int adder, int64_t begin, int64_t count, void* to) const;
  void finish_sums(std::span<const Sum> sums, int threads);
  void sum_over_workers(const Stage& stage);
  double& timer(int part, size_t index) { return seconds_[part * timers_ + index]; }
  void report(int64_t runs);

  Plan plan_;
  Team& team_;
  std::shared_ptr<Workers> workers_;
  std::shared_ptr<std::byte> parcel_;  // A stage's sums, side by side, for the workers to add up at once.
  std::shared_ptr<std::byte> memory_;
  std::byte* workspaces_ = nullptr;  // For each thread: its operands' addresses, scratch memory, tiles and kept memory.
  int64_t workspace_bytes_ = 0;
  int64_t operand_bytes_ = 0;
  std::vector<Tensor> constants_;
  std::vector<Address> addresses_;
  std::vector<Load> loads_;  // By task.
  std::vector<int> load_tasks_;

  // Of the current run.
  const Binding* binding_ = nullptr;
  std::span<const int64_t> rows_;
  std::span<const int64_t> places_;
  Random random_{0};

  std::shared_ptr<Profile> profile_;
  Profile::Entry* entry_ = nullptr;
  std::vector<double> seconds_;
  size_t timers_ = 0;
};

}  // namespace plait
