#include <algorithm>
#include <set>

#include "plait/frontends/onnx/import/node.h"
#include "plait/frontends/onnx/import/source.h"
#include "plait/frontends/onnx/onnx.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/base/printable.h"
#include "plait/graph/io/input_file.h"

namespace plait::onnx_files {
namespace {

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kNewestOpset = 25;
/// An import stops after this many problems, so that a damaged file cannot fill the memory with messages.
constexpr size_t kMaxProblems = 200;
constexpr size_t kMaxProblemLength = 600;

const ImportRules& import_rules() {
  static const ImportRules all = [] {
    ImportRules rules;
    for (const auto family : {dense_rules, elementwise_rules, indexing_rules, loop_rules, product_rules, random_rules,
                              recurrent_rules, resize_rules, shape_rules, window_rules}) {
      rules.merge(family());
    }
    return rules;
  }();
  return all;
}

/// These ops had other meanings before opset 7. The others that changed then are refused by their old attributes.
bool changed_in_opset_7(const std::string& op) {
  return op == "BatchNormalization" || op == "Dropout" || op == "GRU" || op == "LSTM" || op == "RNN" || op == "PRelu" ||
         op == "Tile" || op == "Upsample";
}

/// Lists the op or the attributes of a node that no rule covers.
std::vector<std::string> unsupported_parts(const Source::Node& node, int64_t opset) {
  const auto rule = import_rules().find(node.op);
  if (rule == import_rules().end()) return {"the op " + node.op};
  const bool is_old = opset < kOldestOpset ? changed_in_opset_7(node.op) : opset == 8 && node.op == "Scan";
  if (is_old) return {text(node.op, " of opset ", opset)};
  std::vector<std::string> parts;
  for (const auto& entry : node.attributes) {
    const std::string& name = entry.first;
    const auto known = std::ranges::find_if(
        rule->second.attributes, [&](const std::string& listed) { return listed.substr(0, listed.find('=')) == name; });
    if (known == rule->second.attributes.end()) {
      parts.push_back(text("the attribute ", name, " of ", node.op));
    } else if (known->size() > name.size()) {
      const std::string value = to_string(entry.second);
      const bool listed = ("|" + known->substr(name.size() + 1) + "|").find("|" + value + "|") != std::string::npos;
      if (!listed || value.find('|') != std::string::npos) parts.push_back(text(node.op, " with ", name, " = ", value));
    }
  }
  return parts;
}

/// The initializers that some node uses as weights.
std::set<std::string> trained_names(const Source& source) {
  std::set<std::string> names;
  for_each_node(source.nodes, [&](const Source::Node& node) {
    const auto rule = import_rules().find(node.op);
    if (rule == import_rules().end()) return;
    for (int i = 0; i < std::ssize(node.inputs) && i < rule->second.first_setting; ++i) {
      const auto found = source.initializers.find(node.inputs[i]);
      if (found != source.initializers.end() && found->second.may_be_weights) names.insert(found->first);
    }
  });
  return names;
}

bool has_open_sizes(const Source::Input& input) { return input.shape.batched() && !input.shape.has_rows(); }

struct TypedValue {
  Value value;  ///< The value is null if it has no elements.
  ElementType type = ElementType::float32;
};

/// One attempt to build a graph from a source. It goes on past problems, so that one message can list them all.
class Importer {
 public:
  /// If `fixed_batch` is not 0, the inputs whose first axis has that size follow the batch instead.
  Importer(const Source& source, int64_t fixed_batch)
      : source_(source), fixed_batch_(fixed_batch), trained_(trained_names(source)) {
    for (const Source::Input& input : source.inputs) add_input(input);
    inputs_ = draft_.inputs();
    for (const Source::Node& node : source.nodes) add_node(node);
    for (const std::string& name : source.outputs) attempt("the output '" + name + "'", [&] { add_output(name); });
  }

  const Graph& draft() const { return draft_; }
  /// The file's inputs. The draft has others, which stand for the arguments of loops' bodies.
  const Values& inputs() const { return inputs_; }
  const std::vector<std::string>& problems() const { return problems_; }
  /// The element type of an input or an output.
  ElementType type_of(const std::string& name) const { return values_.at(name).value_or(TypedValue()).type; }

  /// Whether the outputs need a float64 value, whose digits float32 might lose.
  bool needs_float64() const {
    return std::ranges::any_of(ancestors(output_values(draft_)),
                               [&](const Value& value) { return float64_ids_.contains(value.id()); });
  }

 private:
  bool has_given_up() const { return problems_.size() >= kMaxProblems; }

  void report(std::string problem) {
    problem = printable(problem, kMaxProblemLength);
    if (!has_given_up() && std::ranges::count(problems_, problem) == 0) problems_.push_back(problem);
  }

  void attempt(const std::string& subject, const std::function<void()>& work) {
    if (has_given_up()) return;
    // The Composite makes the ops' own messages name the ONNX node instead of a line of the importer.
    const Composite composite(subject, draft_, Site());
    try {
      work();
    } catch (const Error& error) {
      const std::string message = error.what();
      report(message.starts_with(subject) ? message : subject + ": " + message);
    }
  }

  void add_input(const Source::Input& input) {
    values_[input.name];
    attempt("the input '" + input.name + "'", [&] {
      if (!input.problem.empty()) fail(input.problem);
      Shape shape = input.shape;
      if (has_open_sizes(input))
        fail("its sizes after the first are open, and no data is at hand to fix them", kFixSizes);
      if (fixed_batch_ > 0 && !shape.empty() && shape[0] == Dim(fixed_batch_)) shape[0] = batch;
      const Kind kind = traits_of(input.type).kind;
      define(input.name, {shape.count() == 0 ? Value() : draft_.input(input.name, shape, kind), input.type});
    });
  }

  void define(const std::string& name, const TypedValue& typed) {
    values_[name] = typed;
    if (typed.type != ElementType::float64 || !typed.value) return;
    float64_ids_.insert(typed.value.id());
    folder_.set_precision(DType::float64);
  }

  /// Returns nothing if a problem kept the value from being built.
  std::optional<TypedValue> find(const std::string& name) {
    if (lacking_.contains(name)) report(lacking_[name] + " is not supported");
    if (!values_.contains(name)) define(name, add_initializer(name));
    return values_[name];
  }

  TypedValue add_initializer(const std::string& name) {
    const auto found = source_.initializers.find(name);
    if (found == source_.initializers.end()) fail("nothing before it gives '", name, "': a cycle, or a missing node");
    const Tensor& values = found->second.values;
    // Identity nodes can copy a tensor any number of times, and an import holds four copies of each.
    if ((initializer_bytes_ += values.byte_size()) > available_memory() / 4) fail("the weights do not fit into memory");
    if (values.size() == 0) return {Value(), found->second.type};
    return {trained_.contains(name) ? draft_.parameter(name, Shape(values.dims()), init::from(values))
                                    : draft_.constant(values),
            found->second.type};
  }

  void add_node(const Source::Node& node) {
    const std::vector<std::string> unsupported = unsupported_parts(node, source_.opset);
    for (const std::string& part : unsupported) report(part + " is not supported");
    Results results;
    if (unsupported.empty()) attempt(node.op + " '" + node.name + "'", [&] { results = convert(node); });
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string& name = node.outputs[i];
      if (name.empty()) continue;
      if (source_.initializers.contains(name) || !values_.emplace(name, std::nullopt).second) {
        report("two values have the name '" + name + "'");
      } else if (i < results.values.size()) {
        const Value& value = results.values[i];
        define(name, {value, results.types[i]});
        if (value && value.name().empty() && loop_depth_ == 0 && !draft_.find(name)) draft_.name(name, {value, Site()});
      } else if (!results.values.empty()) {
        lacking_[name] = text("output ", i + 1, " of ", node.op);
      }
    }
  }

  Results convert(const Source::Node& node) {
    Values inputs;
    std::vector<ElementType> types;
    for (const std::string& name : node.inputs) {
      const std::optional<TypedValue> input = name.empty() ? TypedValue() : find(name);
      if (!input) return {};
      inputs.push_back(input->value);
      types.push_back(input->type);
    }
    const ImportNode imported{.inputs = inputs,
                              .input_types = types,
                              .attributes = node.attributes,
                              .value_type = node.value_type,
                              .output_count = std::ssize(node.outputs),
                              .opset = source_.opset,
                              .fixed_batch = fixed_batch_,
                              .graph = draft_,
                              .folder = folder_,
                              .name = node.name,
                              .in_loop = loop_depth_ > 0,
                              .import_body = [&](const Results& arguments) { return add_body(node, arguments); }};
    Results results = import_rules().at(node.op).convert(imported);
    results.types.resize(results.values.size(), imported.type());
    for (size_t i = 0; i < results.values.size(); ++i) {
      const Value& value = results.values[i];
      if (value && value.type().kind != traits_of(results.types[i]).kind) fail("its inputs mix floats and integers");
    }
    return results;
  }

  Results add_body(const Source::Node& loop, const Results& arguments) {
    if (!loop.body || loop.body->outputs.empty()) fail("it needs a body with outputs");
    const Source::Subgraph& body = *loop.body;
    if (body.inputs.size() != arguments.values.size()) {
      fail("its body must have ", arguments.values.size(), " inputs, not ", body.inputs.size());
    }
    for (size_t i = 0; i < body.inputs.size(); ++i) define(body.inputs[i], {arguments.values[i], arguments.types[i]});
    ++loop_depth_;
    for (const Source::Node& node : body.nodes) add_node(node);
    --loop_depth_;
    Results results;
    for (const std::string& name : body.outputs) {
      const std::optional<TypedValue> output = find(name);
      if (!output) return {};
      if (!output->value) fail("its body's output '", name, "' has no elements");
      results.values.push_back(output->value);
      results.types.push_back(output->type);
    }
    return results;
  }

  void add_output(const std::string& name) {
    const std::optional<TypedValue> output = find(name);
    if (output && !output->value) fail("it has no elements");
    if (output) draft_.output(name, output->value);
  }

  const Source& source_;
  int64_t fixed_batch_;
  std::set<std::string> trained_;
  Graph draft_;
  Values inputs_;
  int loop_depth_ = 0;
  ConstantFolder folder_;
  std::map<std::string, std::optional<TypedValue>> values_;
  std::set<int> float64_ids_;
  /// Optional outputs that no rule computes. They are a problem only if something reads them.
  std::map<std::string, std::string> lacking_;
  int64_t initializer_bytes_ = 0;
  std::vector<std::string> problems_;
};

/// Whether each row of each output depends only on that row of the inputs.
bool keeps_rows_apart(const Graph& graph) {
  const Values outputs = output_values(graph);
  const auto is_row_wise = [](const Value& value) {
    if (value.is(batch_size_op())) return false;
    return is_leaf(value) || batch_rule_of(value) == BatchRule::row_wise ||
           batch_rule_of(value) == BatchRule::batch_free;
  };
  return std::ranges::all_of(outputs, [](const Value& output) { return output.shape().has_rows(); }) &&
         std::ranges::all_of(live_ancestors(outputs, false), is_row_wise);
}

/// The batch size that the file seems to fix, or 0.
int64_t fixed_batch_of(const Source& source) {
  const auto is_dynamic = [](const Source::Input& input) { return input.shape.batched(); };
  if (source.inputs.empty() || std::ranges::any_of(source.inputs, is_dynamic)) return 0;
  const Shape& shape = source.inputs[0].shape;
  return shape.empty() ? 0 : shape[0].factor;
}

std::string list_problems(const std::vector<std::string>& problems) {
  std::string list = problems[0];
  for (size_t i = 1; i < problems.size(); ++i) list += "; " + problems[i];
  return problems.size() == kMaxProblems ? list + "; and perhaps more" : list;
}

/// Fixes the open sizes of the inputs, from the axis `first` on, as far as the options know them.
void fix_sizes(Source& source, const OnnxOptions& onnx, int first) {
  for (Source::Input& input : source.inputs) {
    const bool is_open = first == 0 ? input.shape.batched() : has_open_sizes(input);
    if (!is_open || !onnx.sizes || !input.problem.empty()) continue;
    Dims declared;
    for (const Dim dim : input.shape) declared.push_back(dim.batched ? -1 : dim.factor);
    const Dims fed = onnx.sizes(input.name, declared);
    if (fed.size() != declared.size()) {
      fail("the input '", input.name, "' has ", declared.size(), " axes, and its data has ", fed.size());
    }
    for (int axis = first; axis < input.shape.rank(); ++axis) {
      if (declared[axis] < 0 && fed[axis] >= 0) input.shape[axis] = fed[axis];
    }
  }
}

/// Tries first to make a fixed batch size dynamic, and last to fix a dynamic one.
Importer import_graph(Source& source, const OnnxOptions& onnx) {
  if (source.opset > kNewestOpset) {
    fail("too new: it has opset ", source.opset, ", and plait reads up to ", kNewestOpset,
         "; export the model with an older opset, such as 20");
  }
  fix_sizes(source, onnx, 1);
  if (const int64_t fixed_batch = fixed_batch_of(source); fixed_batch > 0) {
    Importer dynamic(source, fixed_batch);
    if (dynamic.problems().empty() && keeps_rows_apart(dynamic.draft())) return dynamic;
  }
  Importer importer(source, 0);
  if (importer.problems().empty()) return importer;
  // Few ops can work along the batch axis, so a model may fail only because its first axis is dynamic.
  constexpr int64_t kTriedBatch = 2;
  Source fixed = source;
  for (Source::Input& input : fixed.inputs) {
    if (input.problem.empty() && input.shape.has_rows()) input.shape[0] = kTriedBatch;
  }
  std::string advice;
  if (Importer(fixed, 0).problems().empty()) {
    fix_sizes(source, onnx, 0);
    if (Importer as_fed(source, 0); as_fed.problems().empty()) return as_fed;
    advice = text(". It works with a first axis of fixed size", kFixSizes);
  }
  if (source.opset < kOldestOpset) advice = text(" (onnx.version_converter can raise its opset ", source.opset, ")");
  fail(list_problems(importer.problems()), advice);
}

Model import_model(Source source, ModelOptions options, const OnnxOptions& onnx) {
  const Importer importer = import_graph(source, onnx);
  if (importer.needs_float64()) options.precision = DType::float64;
  Model model(settle_layouts(importer.draft(), importer.inputs(), options.precision), options);
  model.metadata() = source.metadata;
  for (const Value& input : model.graph().inputs())
    record_element_type(model, input.name(), importer.type_of(input.name()));
  for (const std::string& name : source.outputs) record_element_type(model, name, importer.type_of(name));
  return model;
}

}  // namespace
}  // namespace plait::onnx_files

namespace plait {

Model import_onnx(const std::filesystem::path& path, const ModelOptions& options, const OnnxOptions& onnx) {
  return naming_file(
      path, [&] { return onnx_files::import_model(onnx_files::read_source(path, onnx.outputs), options, onnx); });
}

std::vector<std::string> importable_onnx_ops() {
  std::vector<std::string> names;
  for (const auto& [name, rule] : onnx_files::import_rules()) names.push_back(name);
  return names;
}

}  // namespace plait
