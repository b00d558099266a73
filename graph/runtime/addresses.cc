#include "plait/graph/runtime/addresses.h"

#include <algorithm>

namespace plait {

Addresses::Addresses(const Plan& plan, const Model& model, const Binding& binding)
    : plan_(plan), addresses_(plan.slots.size()), feeds_to_load_(plan.tasks.size()) {
  for (TaskId id = 0; id < std::ssize(plan.tasks); ++id) {
    const Value& node = plan.tasks[id].node;
    Address& address = addresses_[id];
    address.row_bytes = plan.slots[id].row_bytes;
    if (plan.slots[id].home == Slot::Home::parameter) {
      address.base = model[node].bytes();
    } else if (plan.slots[id].home == Slot::Home::constant) {
      const DType dtype = node.type().dtype(plan.target.precision);
      address.base = constants_.emplace_back(node.attributes().get<Tensor>("values").to(dtype)).bytes();
    } else if (plan.tasks[id].action == Task::Action::load) {
      loads_.push_back({id, binding.index_of(node.name())});
    }
  }
}

Addresses::Address Addresses::in_arena(SlotId slot) const {
  const Slot& place = plan_.slots[slot];
  return {arena_ + place.offset, place.copy_bytes, place.row_bytes, place.by_group};
}

void Addresses::attach(std::byte* arena, const Binding& binding, bool gathers, int64_t rows,
                       std::vector<Tensor>& outputs) {
  if (std::exchange(arena_, arena) != arena) {
    for (SlotId slot = 0; slot < std::ssize(plan_.slots); ++slot) {
      const Slot::Home home = plan_.slots[slot].home;
      if (home == Slot::Home::shared || home == Slot::Home::tile) addresses_[slot] = in_arena(slot);
    }
  }
  for (const Load& load : loads_) {
    const Binding::Input& input = binding[load.input];
    const bool in_place = input.data.dtype() == input.dtype && (!gathers || input.row_size == 0);
    feeds_to_load_[load.task] = in_place ? nullptr : &input;
    addresses_[load.task] =
        in_place ? Address{input.data.bytes(), 0, input.row_size * size_of(input.dtype)} : in_arena(load.task);
  }
  outputs.resize(plan_.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TaskId task = plan_.outputs[i];
    const Shape& shape = plan_.output_shapes[i];
    Tensor& output = outputs[i];
    const bool reusable = output.defined() && !output.shared() && !output.is_spread() &&
                          std::ranges::equal(output.dims(), shape, {}, {}, [&](Dim dim) { return dim.at(rows); });
    if (!reusable) {
      output = {};  // The old memory goes first, so that both are never held at once.
      output = Tensor::uninitialized(shape.at(rows), plan_.tasks[task].node.type().dtype(plan_.target.precision));
    }
    addresses_[task].base = output.bytes();
  }
}

}  // namespace plait
