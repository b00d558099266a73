// The ops that move, repeat and reduce elements.

#include "plait/frontends/onnx/export/exporter.h"

namespace plait::onnx_files {
namespace {

/// The first input of a node in the layout that it was written in, for ops that can work in either layout.
struct AsWritten {
  AsWritten(const Value& node, Exporter& out)
      : channels_first(out.is_channels_first(node.input(0))),
        name(channels_first ? out.channels_first(node.input(0)) : out.plain(node.input(0))) {}

  int64_t axis(int64_t plain_axis) const { return channels_first ? kChannelsLast[plain_axis] : plain_axis; }

  bool channels_first;
  std::string name;
};

int64_t node_axis(const Value& node) { return node.input(0).shape().axis(node.attributes().get<int64_t>("axis")); }

Exported export_unchanged(const Value& node, Exporter& out) {
  const AsWritten x(node, out);
  return {x.name, x.channels_first};
}

Exported export_for_inference(const Value& node, Exporter& out) {
  const Value branch = chosen_branch(node, false);
  return out.is_channels_first(branch) ? Exported{out.channels_first(branch), true} : Exported{out.plain(branch)};
}

Exported export_transpose(const Value& node, Exporter& out) {
  const auto& order = node.attributes().get<Dims>("order");
  const Value x = node.input(0);
  if (order == kChannelsLast) return {out.plain(x), true};
  if (order == kChannelsFirst) return out.channels_first(x);
  return out.arranged(x, x.shape(), order);
}

Exported export_slice(const Value& node, Exporter& out) {
  const AsWritten x(node, out);
  const auto bound = [&](const char* name) { return out.integers({node.attributes().get<int64_t>(name)}); };
  return {out.emit("Slice", {x.name, bound("begin"), bound("end"), out.integers({x.axis(node_axis(node))})}),
          x.channels_first};
}

Exported export_pad(const Value& node, Exporter& out) {
  const AsWritten x(node, out);
  Dims widths(2 * node.shape().size());
  for (int axis = 0; axis < node.rank(); ++axis) {
    widths[x.axis(axis)] = node.attributes().get<Dims>("before")[axis];
    widths[node.rank() + x.axis(axis)] = node.attributes().get<Dims>("after")[axis];
  }
  const Tensor fill = Tensor::scalar(node.attributes().get<double>("fill"), node.type().dtype(DType::float64));
  return {out.emit("Pad", {x.name, out.integers(widths), out.constant(fill)}), x.channels_first};
}

Exported export_concat(const Value& node, Exporter& out) {
  const AsWritten first(node, out);
  std::vector<std::string> parts{first.name};
  for (size_t i = 1; i < node.input_count(); ++i) {
    parts.push_back(first.channels_first ? out.channels_first(node.input(i)) : out.plain(node.input(i)));
  }
  return {out.emit("Concat", parts, {{"axis", first.axis(node_axis(node))}}), first.channels_first};
}

Exported export_gather(const Value& node, Exporter& out) {
  return out.emit("Gather", {out.plain(node.input(0)), out.plain(node.input(1))}, {{"axis", node_axis(node)}});
}

Exported export_cyclic_sum(const Value& node, Exporter& out) {
  const int64_t axis = node_axis(node);
  const int64_t size = node.shape().fixed(axis);
  const int64_t first = node.attributes().get<int64_t>("first") % size + size;
  const Tensor neighbours({size, node.attributes().get<int64_t>("count")}, DType::int64);
  for (int64_t i = 0; i < neighbours.size(); ++i) {
    neighbours.data<int64_t>()[i] = (first + i / neighbours.dim(1) + i % neighbours.dim(1)) % size;
  }
  const std::string terms = out.emit("Gather", {out.plain(node.input(0)), out.constant(neighbours)}, {{"axis", axis}});
  return out.emit("ReduceSum", {terms, out.integers({axis + 1})}, {{"keepdims", int64_t{0}}});
}

Exported export_cumsum(const Value& node, Exporter& out) {
  const std::string axis = out.constant(Tensor::of({}, Dims{node_axis(node)}));
  return out.emit("CumSum", {out.plain(node.input(0)), axis},
                  {{"reverse", int64_t{node.attributes().flag("reverse")}}});
}

Exported export_sum_to(const Value& node, Exporter& out) {
  const Shape from = node.input(0).shape();
  const int dropped = from.rank() - node.rank();
  Dims axes;
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (axis < dropped || node.shape()[axis - dropped] != from[axis]) axes.push_back(axis);
  }
  if (axes.empty()) return export_unchanged(node, out);
  const std::string sums = out.emit("ReduceSum", {out.plain(node.input(0)), out.integers(axes)});
  return dropped == 0 ? sums : out.reshape(sums, node.shape());
}

Exported export_max(const Value& node, Exporter& out) {
  const auto& axes = node.attributes().get<Dims>("axes");
  if (axes.empty()) return export_unchanged(node, out);
  return out.emit("ReduceMax", {out.plain(node.input(0))}, {{"axes", axes}});
}

Exported export_argmax(const Value& node, Exporter& out) {
  return out.emit("ArgMax", {out.plain(node.input(0))}, {{"axis", node_axis(node)}, {"keepdims", int64_t{0}}});
}

Exported export_batch_size(const Value& /*node*/, Exporter& out) {
  return out.cast(out.reshape(out.sizes({batch}), {}), Kind::real);
}

Exported export_broadcast(const Value& node, Exporter& out) {
  return out.emit("Expand", {out.plain(node.input(0)), out.sizes(node.shape())});
}

Exported export_reshape(const Value& node, Exporter& out) {
  return out.reshape(out.plain(node.input(0)), node.shape());
}

}  // namespace

ExportRules layout_exports() {
  return {
      {"argmax", export_argmax},
      {"batch_size", export_batch_size},
      {"broadcast_to", export_broadcast},
      {"concat", export_concat},
      {"cumsum", export_cumsum},
      {"cyclic_sum", export_cyclic_sum},
      {"dropout", export_unchanged},
      {"gather", export_gather},
      {"if_training", export_for_inference},
      {"max", export_max},
      {"pad", export_pad},
      {"random_shift", export_unchanged},
      {"reshape", export_reshape},
      {"slice", export_slice},
      {"stop_gradient", export_unchanged},
      {"sum_to", export_sum_to},
      {"transpose", export_transpose},
  };
}

}  // namespace plait::onnx_files
