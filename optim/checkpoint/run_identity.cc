#include "plait/optim/checkpoint/run_identity.h"

#include <algorithm>
#include <bit>

#include "plait/graph/base/random.h"
#include "plait/graph/builtins/builtins.h"
#include "plait/graph/workers.h"
#include "plait/optim/loss/loss_graph.h"

namespace plait::optim {
namespace {

Random with_tensor(const Random& hash, const Tensor& tensor, const Execution& execution) {
  return hash.fork(text(tensor.dtype(), tensor.is_pixels() ? " pixels" : "")).fork(checksum(tensor, execution));
}

std::string hash_of_formula(const Value& loss);

Random with_attribute(const Random& hash, const Attribute& attribute) {
  // The text forms of these two leave out digits or elements.
  if (const auto* number = std::get_if<double>(&attribute)) return hash.fork(std::bit_cast<uint64_t>(*number));
  if (const auto* tensor = std::get_if<Tensor>(&attribute)) return with_tensor(hash, *tensor, {});
  const auto* body = std::get_if<Body>(&attribute);
  if (body == nullptr) return hash.fork(to_string(attribute));
  Random with_results = hash;
  for (const Value& result : body->results()) with_results = with_results.fork(hash_of_formula(result));
  return with_results;
}

/// Hashes each node from its op, its attributes and its inputs' hashes. So the result follows the formula alone, and
/// not the node ids, the source lines or whatever else the graph holds.
std::string hash_of_formula(const Value& loss) {
  const std::vector<Value> updates = updates_in_training(loss);
  std::vector<Value> results = updates;
  results.push_back(loss);
  std::vector<uint64_t> hashes(loss.graph().size());
  for (const Value& value : ancestors(results)) {
    Random hash = Random(0).fork(value.op().name());
    if (value.is(input_op()) || value.is(parameter_op())) hash = hash.fork(value.name());
    for (const auto& [name, attribute] : value.attributes()) hash = with_attribute(hash.fork(name), attribute);
    for (const int input : value.node().inputs) hash = hash.fork(hashes[input]);
    hashes[value.node().id] = hash.bits(0);
  }
  uint64_t total = hashes[loss.node().id];
  for (const Value& update : updates) total = Random(total).bits(hashes[update.node().id]);
  return text(std::hex, total);
}

/// Saves a hash, or compares it with the saved one. A checkpoint that has none, as those of release 0.1, is accepted.
void serialize_hash(Serializer& serializer, const std::string& name, std::string_view difference,
                    FunctionRef<std::string()> hash) {
  if (!serializer.restoring()) {
    serializer.setting(name, hash());
  } else if (serializer.has(name) && serializer.saved(name) != hash()) {
    fail("cannot resume: the checkpoint was made with ", difference, "; to go on from it all the same, set ",
         Setting{"compare_on_resume", "false"});
  }
}

}  // namespace

bool on_any_rank(bool own, const Execution& execution) {
  double count = own ? 1 : 0;
  if (execution.workers) execution.workers->sum(&count, DType::float64, 1);
  return count > 0;
}

RunIdentity::RunIdentity(Model model, Value loss, std::vector<Value> trained, const Feeds& feeds, int64_t rows,
                         const TrainOptions& options)
    : model_(std::move(model)),
      loss_(std::move(loss)),
      trained_(std::move(trained)),
      rows_(rows),
      compares_(options.compare_on_resume),
      keeps_data_hash_(options.callbacks_only_read) {
  for (const Value& input : inputs_of(loss_)) {
    const auto feed = std::ranges::find(feeds, input.name(), &Feed::name);
    if (feed != feeds.end()) feeds_.push_back(*feed);
  }
  std::ranges::sort(feeds_, {}, &Feed::name);

  // Hashing sharded data takes all ranks, and often only one of them writes checkpoints. So it has to be done now if
  // any rank reads a checkpoint, or has a callback that could write one.
  if (compares_ && std::ranges::any_of(feeds_, &Tensor::is_spread, &Feed::tensor) &&
      on_any_rank(options.resume || options.on_step || options.on_epoch, model_.options().execution)) {
    keeps_data_hash_ = true;
    data_hash();
  }
}

void RunIdentity::serialize(Serializer& serializer) {
  std::string names;
  for (const Value& parameter : trained_) names += text(names.empty() ? "" : ", ", parameter);
  serializer.setting("trained parameters", names);
  serializer.setting("seed", std::to_string(model_.options().seed));
  serializer.setting("rows", std::to_string(rows_));
  if (compares_) {
    serialize_hash(serializer, "loss hash", "another loss", [&] { return hash_of_formula(loss_); });
    serialize_hash(serializer, "data hash", "other data", [&] { return data_hash(); });
  }
  int64_t step = model_.training_step();
  serializer.training_step("training step", step);
  serializer.tensor("weights", model_.weights());
  if (serializer.restoring()) model_.set_training_step(step);
}

std::string RunIdentity::data_hash() {
  if (data_hash_ && keeps_data_hash_) return *data_hash_;
  Random hash(0);
  for (const auto& [name, tensor] : feeds_) {
    // Labels and other integers are the same data in any element type.
    const bool is_integer = loss_.graph()[name].type().kind == Kind::integer;
    hash = with_tensor(hash.fork(name), is_integer ? tensor.to(DType::int64) : tensor, model_.options().execution);
  }
  return data_hash_.emplace(text(std::hex, hash.bits(0)));
}

}  // namespace plait::optim
