#include <algorithm>
#include <set>

#include "plait/frontends/onnx/import/node.h"
#include "plait/frontends/onnx/onnx.h"
#include "plait/frontends/onnx/import/source.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/io/input_file.h"

namespace plait::onnx_files {
namespace {

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kNewestOpset = 20;

const ImportRules& import_rules() {
  static const ImportRules all = [] {
    ImportRules rules;
    for (const auto family : {elementwise_rules, shape_rules, indexing_rules, dense_rules, window_rules}) {
      rules.merge(family());
    }
    return rules;
  }();
  return all;
}

/// Before opset 7 these had other meanings. All other ops that changed then had attributes, which are refused.
bool changed_in_opset_7(const std::string& op) {
  return op == "BatchNormalization" || op == "Dropout" || op == "PRelu" || op == "Tile" || op == "Upsample";
}

/// What the rules do not cover of a node's op and attributes.
std::vector<std::string> unsupported_parts(const Source::Node& node, int64_t opset) {
  const auto rule = import_rules().find(node.op);
  if (rule == import_rules().end()) return {"the op " + node.op};
  if (opset < kOldestOpset && changed_in_opset_7(node.op)) return {text(node.op, " of opset ", opset)};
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
  for (const Source::Node& node : source.nodes) {
    const auto rule = import_rules().find(node.op);
    if (rule == import_rules().end()) continue;
    for (int i = 0; i < std::ssize(node.inputs) && i < rule->second.first_setting; ++i) {
      const auto found = source.initializers.find(node.inputs[i]);
      if (found != source.initializers.end() && found->second.may_be_weights) names.insert(found->first);
    }
  }
  return names;
}

/// One attempt to build a graph from a source. It goes on past problems, so that all of them can be told at once.
class Importer {
 public:
  /// If `fixed_batch` is not 0, the inputs whose first axis has that size follow the batch instead.
  Importer(const Source& source, int64_t fixed_batch)
      : source_(source), fixed_batch_(fixed_batch), trained_(trained_names(source)) {
    for (const Source::Input& input : source.inputs) add_input(input);
    for (const Source::Node& node : source.nodes) add_node(node);
    for (const std::string& name : source.outputs) attempt("the output '" + name + "'", [&] { add_output(name); });
  }

  const Graph& draft() const { return draft_; }
  const std::vector<std::string>& problems() const { return problems_; }

 private:
  void report(const std::string& problem) {
    if (reported_.insert(problem).second) problems_.push_back(problem);
  }

  void attempt(const std::string& subject, const std::function<void()>& work) {
    // With it, the ops' own messages name the ONNX node instead of a line of the importer.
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
      Shape shape = input.type.shape;
      if (fixed_batch_ > 0 && !shape.empty() && shape[0] == Dim(fixed_batch_)) shape[0] = batch;
      values_[input.name] = shape.count() == 0 ? Value() : draft_.input(input.name, shape, input.type.kind);
    });
  }

  /// Nothing if a problem kept it from being built, and a null Value if it has no elements.
  std::optional<Value> find(const std::string& name) {
    if (lacking_.contains(name)) report(lacking_[name] + " is not supported");
    if (!values_.contains(name)) values_.emplace(name, add_initializer(name));
    return values_[name];
  }

  Value add_initializer(const std::string& name) {
    const auto found = source_.initializers.find(name);
    if (found == source_.initializers.end()) fail("nothing before it gives '", name, "': a cycle, or a missing node");
    const Tensor& values = found->second.values;
    // Identity nodes can copy a tensor any number of times, and an import holds four copies of each.
    if ((initializer_bytes_ += values.byte_size()) > available_memory() / 4) fail("the weights do not fit into memory");
    if (values.size() == 0) return {};
    return trained_.contains(name) ? draft_.parameter(name, Shape(values.dims()), init::from(values))
                                   : draft_.constant(values);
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
      } else if (i < results.size()) {
        values_[name] = results[i];
        if (results[i] && results[i].name().empty()) draft_.name(name, {results[i], Site()});
      } else if (!results.empty()) {
        lacking_[name] = text("output ", i + 1, " of ", node.op);
      }
    }
  }

  Results convert(const Source::Node& node) {
    Values inputs;
    for (const std::string& name : node.inputs) {
      const std::optional<Value> input = name.empty() ? Value() : find(name);
      if (!input) return {};
      inputs.push_back(*input);
    }
    return import_rules().at(node.op).convert(
        {inputs, node.attributes, std::ssize(node.outputs), source_.opset, fixed_batch_, draft_, folder_});
  }

  void add_output(const std::string& name) {
    const std::optional<Value> value = find(name);
    if (value && !*value) fail("it has no elements");
    if (value) draft_.output(name, *value);
  }

  const Source& source_;
  int64_t fixed_batch_;
  std::set<std::string> trained_;
  Graph draft_;
  Folder folder_;
  std::map<std::string, std::optional<Value>> values_;
  /// Optional outputs that are not computed, which matters only if one is used.
  std::map<std::string, std::string> lacking_;
  int64_t initializer_bytes_ = 0;
  std::vector<std::string> problems_;
  std::set<std::string> reported_;
};

/// Whether each row of each output depends only on that row of the inputs.
bool keeps_rows_apart(const Graph& graph) {
  Values outputs;
  for (const auto& [name, value] : graph.outputs()) outputs.push_back(value);
  const auto is_row_wise = [](const Value& value) {
    if (value.is(batch_size_op())) return false;
    return is_leaf(value) || batch_rule_of(value) == BatchRule::row_wise ||
           batch_rule_of(value) == BatchRule::batch_free;
  };
  return std::ranges::all_of(outputs, [](const Value& output) { return output.shape().has_rows(); }) &&
         std::ranges::all_of(ancestors(outputs), is_row_wise);
}

/// The batch size that the file seems to fix, or 0.
int64_t fixed_batch_of(const Source& source) {
  const auto is_dynamic = [](const Source::Input& input) { return input.type.shape.batched(); };
  if (source.inputs.empty() || std::ranges::any_of(source.inputs, is_dynamic)) return 0;
  const Shape& shape = source.inputs[0].type.shape;
  return shape.empty() ? 0 : shape[0].factor;
}

std::string list_problems(const std::vector<std::string>& problems) {
  constexpr size_t kMaxListed = 200;
  std::string list = problems[0];
  for (size_t i = 1; i < std::min(problems.size(), kMaxListed); ++i) list += "; " + problems[i];
  return problems.size() > kMaxListed ? text(list, "; and ", problems.size() - kMaxListed, " more") : list;
}

Graph draft_graph(const Source& source) {
  if (source.opset > kNewestOpset)
    fail("too new: it has opset ", source.opset, ", and plait reads up to ", kNewestOpset);
  if (const int64_t fixed_batch = fixed_batch_of(source); fixed_batch > 0) {
    const Importer dynamic(source, fixed_batch);
    if (dynamic.problems().empty() && keeps_rows_apart(dynamic.draft())) return dynamic.draft();
  }
  const Importer importer(source, 0);
  if (!importer.problems().empty()) fail(list_problems(importer.problems()));
  return importer.draft();
}

}  // namespace
}  // namespace plait::onnx_files

namespace plait {

Model import_onnx(const std::filesystem::path& path, const ModelOptions& options) {
  return naming_file(path, [&] {
    const onnx_files::Source source = onnx_files::read_source(path);
    Model model(onnx_files::settle_layouts(onnx_files::draft_graph(source), options.precision), options);
    model.metadata() = source.metadata;
    return model;
  });
}

std::vector<std::string> importable_onnx_ops() {
  std::vector<std::string> names;
  for (const auto& [name, rule] : onnx_files::import_rules()) names.push_back(name);
  return names;
}

}  // namespace plait
