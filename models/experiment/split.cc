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

Split Split::prepared(const Formula& transform, const ModelOptions& options) const {
  Split next = *this;
  for (Examples* part : {&next.train, &next.validation, &next.test}) {
    if (!part->empty()) part->x = evaluate(transform, part->x, options);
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
