#pragma once

#include <span>
#include <vector>

#include "plait/graph/model.h"
#include "plait/graph/planner/plan.h"
#include "plait/graph/runtime/binding.h"

namespace plait {

/// Where each slot of a plan lies during a run.
class Addresses {
 public:
  Addresses(const Plan& plan, const Model& model, const Binding& binding);

  /// Points the slots at the arena, at the feeds that can be read in place, and at `outputs`, which it sizes for
  /// `rows`.
  void attach(std::byte* arena, const Binding& binding, bool gathers, int64_t rows, std::vector<Tensor>& outputs);

  /// The address of one copy of a slot. A slot that is held whole is entered at `first_row`, which belongs to a group
  /// whose rows start at `group_row`.
  std::byte* of(SlotId slot, int copy = 0, int64_t first_row = 0, int64_t group_row = 0) const {
    const Address& address = addresses_[slot];
    return address.base + copy * address.copy_bytes +
           (first_row - (address.by_group ? group_row : 0)) * address.row_bytes;
  }

  std::byte* workspace(int thread) const {
    return arena_ + plan_.arena.workspaces_offset + thread * plan_.arena.workspace_bytes;
  }

  /// The feed that a load has to gather or convert, or null if its readers read the feed in place.
  const Binding::Input* feed_to_load(TaskId load) const { return feeds_to_load_[load]; }

 private:
  struct Address {
    std::byte* base = nullptr;
    int64_t copy_bytes = 0;
    int64_t row_bytes = 0;
    bool by_group = false;
  };

  struct Load {
    TaskId task;
    size_t input;  ///< Its position in the binding.
  };

  Address in_arena(SlotId slot) const;

  const Plan& plan_;
  std::byte* arena_ = nullptr;
  std::vector<Address> addresses_;
  std::vector<Tensor> constants_;
  std::vector<Load> loads_;
  std::vector<const Binding::Input*> feeds_to_load_;
};

}  // namespace plait
