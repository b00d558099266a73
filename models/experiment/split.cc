#include "plait/models/experiment/split.h"

namespace plait {

Dims Split::image() const {
  if (train.x.rank() != 4) fail("this model needs images, but an example has the sizes ", to_string(example()));
  return example();
}

std::vector<std::pair<std::string, Examples>> Split::parts() const {
  std::vector<std::pair<std::string, Examples>> all{{"train", train}, {"validation", validation}, {"test", test}};
  std::erase_if(all, [](const auto& part) { return part.second.empty(); });
  return all;
}

Value Split::input() const {
  const Value x = input_like(train.x);
  return pending ? pending(x) : x;
}

Tensor Split::sample(int64_t rows, const ModelOptions& options) const {
  const Tensor x = train.sample(rows).x;
  return pending ? evaluate(pending, x, options) : x;
}

Split Split::prepared(const Formula& transform, const ModelOptions& options) const {
  Split next = *this;
  if (uses_input && train.mapped) {
    next.pending = pending ? chain(pending, transform) : transform;
    return next;
  }
  for (Examples* part : {&next.train, &next.validation, &next.test}) {
    if (!part->empty()) *part = {evaluate(transform, part->x, options), part->y};
  }
  next.preparation = preparation ? chain(preparation, transform) : transform;
  return next;
}

Model Split::for_raw_examples(const Model& model) const {
  const Model whole = preparation ? prepend(preparation, raw, model) : model;
  whole.metadata() = model.metadata();
  set_schema(whole, schema);
  return whole;
}

}  // namespace plait
