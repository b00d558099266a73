#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include "plait/graph/base/error.h"
#include "plait/graph/value.h"

namespace plait {

inline constexpr int kMaxNodes = 2'000'000;

/// Whether an optimizer's weight decay applies to a parameter. By default it does if the parameter has at least two
/// axes, which leaves out biases.
enum class Decay { by_rank, yes, no };

struct UpdateOptions {
  /// How far the state moves towards the new value. A rate below 1 makes a moving average.
  double rate = 1;
  /// If this is given, only training on a loss that is computed from it makes the update. A layer names its result.
  Value with;
};

/// A list of nodes, each computed from earlier ones. A Graph is a handle: copies share their nodes, and `clone` makes
/// new ones. Nodes stay for good, except those built for a call of `Model::eval`.
///
/// Any number of threads may read a graph and apply ops to its values at once. Declaring an input or a parameter,
/// naming a value and marking an output or the loss need the graph to themselves.
class Graph {
 public:
  Graph();

  /// Declares a value that each run is fed. Names are unique within a graph.
  Value input(const std::string& name, Shape shape, Kind kind = Kind::real, Site site = Site::current());
  /// Declares an input with one class number, from 0, for each row.
  Value labels(const std::string& name, Site site = Site::current());
  /// Declares a value that a Model stores and an optimizer changes.
  Value parameter(const std::string& name, Shape shape, Initializer initializer, Site site = Site::current());
  Value parameter(const std::string& name, Shape shape, Initializer initializer, Decay decay,
                  Site site = Site::current());
  /// Declares a value that a Model stores like a parameter, but that only `update` changes.
  Value state(const std::string& name, Shape shape, Initializer initializer, Site site = Site::current());
  /// Gives a state a new value after each accepted training step. All new values are computed from the states before
  /// the step, and several updates of one state are then applied in turn.
  void update(const Arg& state, const Value& value, const UpdateOptions& options = {});
  /// A constant with a copy of the stored numbers. It is real if they are floats, and otherwise integer.
  Value constant(const Tensor& values, Site site = Site::current());
  Value constant(double number, Site site = Site::current());
  /// The number of rows in the whole batch, as a real scalar.
  Value batch_size(Site site = Site::current());

  /// Appends a node. A mistake throws an Error that starts with `site` and the op's name.
  Value apply(const Op& op, const std::vector<Value>& inputs, Attributes attributes = {}, Site site = Site::current());

  /// Marks the scalar that training minimizes.
  void loss(const Arg& value);
  /// The marked loss, or an empty Value.
  Value loss() const;
  /// Marks a result, which `find` then knows by this name. A value without a name takes it too.
  void output(const std::string& name, const Arg& value);
  std::vector<std::pair<std::string, Value>> outputs() const;
  /// Names a value that has no name yet, for messages, files and `find`.
  Value name(const std::string& name, const Arg& value);

  /// The value or output of that name, or an empty Value.
  Value find(std::string_view name) const;
  /// Like `find`, but throws with the names that there are.
  Value operator[](std::string_view name) const;

  int size() const;
  Value at(int id) const;
  std::vector<Value> inputs() const;
  std::vector<Value> parameters() const;
  std::vector<Value> states() const;
  /// One node for each call of `update`, for `ProgramOptions::updates`.
  std::vector<Value> updates() const;

  /// A number for the attribute "stream" of a new node of a random op, which no other node of the graph has.
  int64_t unused_stream() const;

  /// An equal graph with the same ids, to which nodes can be added without touching this one.
  Graph clone() const;

  bool operator==(const Graph& other) const = default;

 private:
  friend class Value;
  friend class GraphData;

  explicit Graph(std::shared_ptr<GraphData> data) : data_(std::move(data)) {}

  std::shared_ptr<GraphData> data_;
};

/// Whether weight decay applies to the parameter: see `Decay`.
bool is_decayed(const Value& parameter);
/// What the parameter was declared with.
Decay decay_of(const Value& parameter);

/// Appends a node to the graph of its inputs, the first of which is `first`.
Value apply(const Op& op, const Arg& first, std::vector<Value> others = {}, Attributes attributes = {});

/// Appends a node whose inputs may be numbers, provided that one is a Value.
Value apply_mixed(const Op& op, std::initializer_list<Operand> operands);

/// A builder function that is made of several ops holds one of these. While it lives, new nodes and mistakes are
/// attributed to that function's name and its caller's line. The outermost one wins.
class Composite {
 public:
  Composite(std::string_view name, const Arg& argument);
  Composite(std::string_view name, const Graph& graph, Site site);
  Composite(const Composite&) = delete;
  Composite& operator=(const Composite&) = delete;
  ~Composite();

  /// Throws an Error that starts with the caller's line and the function's name.
  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    plait::fail(prefix(), parts...);
  }

  /// The position of an axis of `value`, which counts from the last if negative. It calls `fail` if there is none.
  int axis(const Value& value, int64_t axis) const;

 private:
  friend class Graph;

  /// The outermost Composite that this thread holds for the graph, or null.
  static const Composite* outermost(const Graph& graph);
  std::string prefix() const;

  Graph graph_;
  std::string name_;
  Site site_;
};

/// Lists `values` and all that they are computed from, in topological order.
std::vector<Value> ancestors(const std::vector<Value>& values);
/// Also lists the updates that go with those, and their ancestors. An update goes with `UpdateOptions::with`, or else
/// with its state.
std::vector<Value> ancestors_with_updates(const std::vector<Value>& values);

/// Builds `values` again in `target`, and returns the copies. They keep their names, where those are free.
///
/// Each first value of `replacements` becomes its second, a value of `target`, and later nodes take their shapes from
/// that. An input is shared with the target's input of the same name. A parameter is shared with an earlier copy of
/// itself, and it is an error if its name belongs to any other value. Each call's copies draw their own noise.
/// States are treated like parameters, and the updates that go with the copied values are copied too.
std::vector<Value> copy_into(Graph& target, const std::vector<Value>& values,
                             const std::vector<std::pair<Value, Value>>& replacements = {});

}  // namespace plait
