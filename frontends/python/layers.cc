#include "plait/models/layers.h"

#include "plait/frontends/python/binding.h"
#include "plait/models/autoencoder.h"
#include "plait/models/features.h"
#include "plait/models/ica.h"
#include "plait/models/networks/blocks.h"
#include "plait/models/networks/recurrent.h"
#include "plait/models/roles.h"
#include "plait/models/signature.h"
#include "plait/models/sparse_coding.h"
#include "plait/models/supervised.h"

PLAIT_WORDS(Activation, "linear", "sigmoid", "tanh", "relu", "softplus");

namespace plait::python {
namespace {

using Name = const std::string&;

/// The keyword `weights`, with a layer's default.
nb::arg_v weights_from(const Initializer& initializer) {
  return "weights"_a.sig("...") = BoundInitializer{initializer};
}

void bind_dense_layers(nb::module_& module) {
  module.def("activate", activate, "x"_a, "activation"_a, "Applies the named activation.")
      .def(
          "dense",
          [](const Arg& x, Name name, int64_t units, bool bias, const Initializer& weights) {
            return dense(x, name, units, {bias, weights});
          },
          "x"_a, "name"_a, "units"_a, nb::kw_only(), "bias"_a = true, weights_from(DenseOptions{}.weights),
          "A fully connected layer on flattened rows, with the parameters `name.weights` (Glorot's) and `name.bias`.")
      .def(
          "linear",
          [](const Arg& x, Name name, int64_t units, bool bias, const Initializer& weights) {
            return linear(x, name, units, {bias, weights});
          },
          "x"_a, "name"_a, "units"_a, nb::kw_only(), "bias"_a = true, weights_from(LinearOptions{}.weights),
          "A fully connected layer on the last axis, as PyTorch's Linear.")
      .def("embedding", embedding, "ids"_a, "name"_a, "count"_a, "width"_a, weights_from(init::normal(1)),
           "Replaces each integer by its row of a table [count, width].")
      .def("perceptron", perceptron, "x"_a, "hidden"_a, "outputs"_a,
           "Sigmoid layers of the listed sizes, and then a linear one.")
      .def("class_probabilities", class_probabilities, "logits"_a,
           "The probability of each class. A single column of logits gives two classes.")
      .def("weight_decay", weight_decay, "value"_a, "factor"_a,
           "factor / 2 times the squares of the decayed parameters that `value` is computed from.")
      .def(
          "batch_norm",
          [](const Arg& x, Name name, double momentum, double epsilon) {
            return batch_norm(x, name, {momentum, epsilon});
          },
          "x"_a, "name"_a, nb::kw_only(), "momentum"_a = BatchNormOptions{}.momentum, "epsilon"_a = kNormEpsilon,
          "With a name, it declares its parameters and states.")
      .def("layer_norm", nb::overload_cast<const Arg&, Name, double>(layer_norm), "x"_a, "name"_a,
           "epsilon"_a = kNormEpsilon, "With a name, it declares its parameters, for the last axis.")
      .def("group_norm", nb::overload_cast<const Arg&, Name, int64_t, double>(group_norm), "x"_a, "name"_a, "groups"_a,
           "epsilon"_a = kNormEpsilon, "With a name, it declares its parameters.")
      .def("rms_norm", nb::overload_cast<const Arg&, Name, double>(rms_norm), "x"_a, "name"_a,
           "epsilon"_a = kRmsNormEpsilon, "With a name, it declares its scale, for the last axis.");
}

template <class Options>
void bind_conv_layer(nb::module_& module, const char* name,
                     Value (*layer)(const Arg&, Name, int64_t, Extent, const Options&), const char* doc) {
  const auto call = [layer](const Arg& images, Name layer_name, int64_t maps, Extent window, bool bias,
                            const Initializer& weights, Extent stride, Extent padding, Extent dilation, int64_t groups,
                            const Tensor& connections) {
    return layer(images, layer_name, maps, window, {bias, weights, {stride, padding, dilation, groups, connections}});
  };
  module.def(name, call, "images"_a, "name"_a, "maps"_a, "window"_a, nb::kw_only(), "bias"_a = true,
             weights_from(Options{}.weights), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1, "groups"_a = 1,
             "connections"_a = nb::none(), doc);
}

void bind_image_layers(nb::module_& module) {
  bind_conv_layer(module, "conv", conv, "A convolutional layer for `images` [batch, height, width, channels].");
  bind_conv_layer(module, "conv_transpose", conv_transpose,
                  "A layer that enlarges images to the smallest size that `conv` would reduce to theirs.");
  module
      .def(
          "conv1d",
          [](const Arg& sequences, Name name, int64_t maps, int64_t window, bool bias, const Initializer& weights,
             int64_t stride, int64_t padding, int64_t dilation, int64_t groups) {
            return conv1d(sequences, name, maps, window, {bias, weights, {stride, padding, dilation, groups}});
          },
          "sequences"_a, "name"_a, "maps"_a, "window"_a, nb::kw_only(), "bias"_a = true,
          weights_from(Conv1dLayerOptions{}.weights), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1, "groups"_a = 1,
          "With a name, it is a layer that declares its filters and its bias.")
      .def(
          "conv_norm",
          [](const Arg& images, Name name, int64_t maps, Extent window, Extent stride, int64_t groups) {
            return conv_norm(images, name, maps, window, {stride, groups});
          },
          "images"_a, "name"_a, "maps"_a, "window"_a = 3, nb::kw_only(), "stride"_a = 1, "groups"_a = 1,
          "A convolution without a bias, padded by half its window, and then batch norm.")
      .def("residual_block", residual_block, "images"_a, "name"_a, "maps"_a, "stride"_a = 1,
           "The basic block of a ResNet.")
      .def(
          "random_connections",
          [](int64_t inputs, int64_t outputs, int64_t reads, uint64_t seed) {
            return random_connections(inputs, outputs, reads, Random(seed));
          },
          "inputs"_a, "outputs"_a, "reads"_a, "seed"_a = 1,
          "A table of `connections`, in which each output map reads so many of the input maps.")
      .def("convolved_features", convolved_features, "images"_a, "filters"_a, "bias"_a, "pool"_a,
           "mean_pool(sigmoid(conv2d(images, filters) + bias)).")
      .def("pooled_energy", pooled_energy, "images"_a, "filters"_a, "pool"_a, "epsilon"_a,
           "L2 pooling of a convolution.")
      .def("subsample", subsample, "images"_a, "name"_a, "window"_a,
           "LeNet's subsampling: each window's sum times a trained coefficient.");
}

void bind_sequence_layers(nb::module_& module) {
  nb::class_<Recurrence, Value>(module, "Recurrence", "The hidden states of all positions, [batch, time, units].")
      .def_prop_ro(
          "last", [](const Recurrence& self) { return self.last; },
          "The hidden state after the position that was read last.")
      .def_prop_ro(
          "last_cell", [](const Recurrence& self) { return or_none(self.last_cell); },
          "The same for an LSTM's cell state.");
  const auto define = [&](const char* name, Recurrence (*layer)(const Arg&, Name, int64_t, const RecurrentOptions&),
                          const char* doc) {
    const auto call = [layer](const Arg& sequences, Name layer_name, int64_t units, bool reverse,
                              const MaybeValue& initial, const MaybeValue& cell) {
      return layer(sequences, layer_name, units, {reverse, or_empty(initial), or_empty(cell)});
    };
    module.def(name, call, "sequences"_a, "name"_a, "units"_a, nb::kw_only(), "reverse"_a = false,
               "initial"_a = nb::none(), "initial_cell"_a = nb::none(), doc);
  };
  define("lstm", lstm, "Long short-term memory on `sequences` [batch, time, features], with PyTorch's formulas.");
  define("gru", gru, "Gated recurrent units on `sequences` [batch, time, features], with PyTorch's formulas.");
  module
      .def(
          "self_attention",
          [](const Arg& sequences, Name name, int64_t heads, bool causal, const MaybeValue& mask,
             std::optional<double> scale, double dropout, const MaybeValue& bias) {
            return self_attention(sequences, name, {heads, causal, or_empty(mask), scale, dropout, or_empty(bias)});
          },
          "sequences"_a, "name"_a, nb::kw_only(), "heads"_a = 1, "causal"_a = false, "mask"_a = nb::none(),
          "scale"_a = nb::none(), "dropout"_a = 0.0, "bias"_a = nb::none(),
          "Attention among the positions of `sequences`, between the linear layers `qkv` and `output`.")
      .def(
          "transformer_block",
          [](const Arg& sequences, Name name, int64_t heads, bool causal, const MaybeValue& mask, double dropout,
             int64_t hidden) {
            return transformer_block(sequences, name, {heads, causal, or_empty(mask), dropout, hidden});
          },
          "sequences"_a, "name"_a, nb::kw_only(), "heads"_a = 1, "causal"_a = false, "mask"_a = nb::none(),
          "dropout"_a = 0.0, "hidden"_a = 0,
          "A pre-norm transformer layer, as in GPT-2. With `hidden` 0, its feed-forward layer has four times the "
          "width.");
}

/// Binds a struct of values, such as the parts of an autoencoder.
template <class Parts>
void bind_parts(nb::module_& module, const char* name, const char* doc,
                std::initializer_list<std::pair<const char*, Value Parts::*>> members) {
  nb::class_<Parts> type(module, name, doc);
  for (const auto& member : members) type.def_ro(member.first, member.second);
}

void bind_autoencoders(nb::module_& module) {
  bind_parts<Autoencoder>(
      module, "Autoencoder", "The values of an autoencoder.",
      {{"codes", &Autoencoder::codes}, {"reconstruction", &Autoencoder::reconstruction}, {"loss", &Autoencoder::loss}});
  const EncoderLayer layer;
  nb::class_<EncoderLayer>(module, "EncoderLayer", "One layer of a `rectified_autoencoder`.")
      .def(nb::init<std::string, int64_t, double, double>(), "name"_a = layer.name, "hidden"_a = layer.hidden,
           "sparsity"_a = layer.sparsity, "dropout"_a = layer.dropout);
  const SparseAutoencoderOptions sparse;
  module
      .def(
          "sparse_autoencoder",
          [](const Arg& x, int64_t hidden, double sparsity, double decay, double sparsity_weight, Activation output,
             Name name) {
            return sparse_autoencoder(x, {hidden, sparsity, decay, sparsity_weight, output, name});
          },
          "x"_a, nb::kw_only(), "hidden"_a = sparse.hidden, "sparsity"_a = sparse.sparsity, "decay"_a = sparse.decay,
          "sparsity_weight"_a = sparse.sparsity_weight, "output"_a = sparse.output, "name"_a = sparse.name,
          "An autoencoder with a sigmoid encoder, whose loss has weight decay and a sparsity penalty.")
      .def(
          "rectified_autoencoder",
          [](const Arg& x, const std::vector<EncoderLayer>& layers, double sparsity_weight, bool signed_data) {
            return rectified_autoencoder(x, layers, {sparsity_weight, signed_data});
          },
          "x"_a, "layers"_a, nb::kw_only(), "sparsity_weight"_a = RectifiedAutoencoderOptions{}.sparsity_weight,
          "signed_data"_a = false, "Sigmoid encoders, and ReLU decoders that mirror them.")
      .def("mark_autoencoder", mark_autoencoder, "autoencoder"_a, "x"_a,
           "Marks the outputs and the loss of an autoencoder of `x`, and returns the graph.");
}

void bind_codes(nb::module_& module) {
  bind_parts<Ica>(module, "Ica", "The values of independent component analysis.",
                  {{"filters", &Ica::filters}, {"codes", &Ica::codes}, {"loss", &Ica::loss}});
  bind_parts<SparseCoding>(module, "SparseCoding", "The values of sparse coding.",
                           {{"basis", &SparseCoding::basis},
                            {"codes", &SparseCoding::codes},
                            {"reconstruction", &SparseCoding::reconstruction},
                            {"loss", &SparseCoding::loss}});
  const RicaOptions reconstructing;
  const SparseCodingOptions coding;
  module
      .def("ica", ica, "x"_a, "features"_a, "epsilon"_a = 1e-6,
           "Independent component analysis. Training must keep its filters orthonormal.")
      .def(
          "rica",
          [](const Arg& x, int64_t features, double sparsity_weight, double epsilon) {
            return rica(x, {features, sparsity_weight, epsilon});
          },
          "x"_a, nb::kw_only(), "features"_a = reconstructing.features,
          "sparsity_weight"_a = reconstructing.sparsity_weight, "epsilon"_a = reconstructing.epsilon,
          "Reconstruction ICA.")
      .def(
          "sparse_coding",
          [](const Arg& x, int64_t bases, double sparsity_weight, double epsilon, double decay, int64_t neighbourhood) {
            return sparse_coding(x, {bases, sparsity_weight, epsilon, decay, neighbourhood});
          },
          "x"_a, nb::kw_only(), "bases"_a = coding.bases, "sparsity_weight"_a = coding.sparsity_weight,
          "epsilon"_a = coding.epsilon, "decay"_a = coding.decay, "neighbourhood"_a = coding.neighbourhood,
          "Sparse coding. Its codes are a parameter, so the model needs `rows`.")
      .def("projected_codes", projected_codes, "x"_a, "basis"_a, "A first guess at the codes of sparse coding.")
      .def("torus_sum", torus_sum, "x"_a, "neighbourhood"_a,
           "Treats each row as a square torus, and sums the square around each element.");
}

void bind_classifiers(nb::module_& module) {
  nb::class_<Classifier>(module, "Classifier", "The values of a classifier.")
      .def(nb::init<Value, Value>(), "logits"_a, "loss"_a)
      .def_ro("logits", &Classifier::logits)
      .def_ro("loss", &Classifier::loss);
  nb::class_<Signature>(module, "Signature", "A network as a line of text, such as 'C:12@9x9 P:2x2,max F'.")
      .def(nb::init<std::string>(), "text"_a)
      .def(
          "apply",
          [](const Signature& self, const Arg& x, int64_t outputs, uint64_t seed) {
            return self.apply(x, outputs, Random(seed));
          },
          "x"_a, "outputs"_a, "seed"_a = 1, "Applies the layers, and returns the logits or else the last codes.");
  module
      .def("softmax_regression", softmax_regression, "x"_a, "labels"_a, "classes"_a, "decay"_a = 1e-4,
           "Logits without a bias, and their cross-entropy.")
      .def("mark_classifier", mark_classifier, "classifier"_a,
           "Marks the outputs 'logits' and 'probabilities' and the loss, and returns the graph.")
      .def("mark_regression", mark_regression, "prediction"_a, "loss"_a,
           "Marks the output 'prediction' and the loss, and returns the graph.");
}

}  // namespace

void bind_layers(nb::module_& module) {
  for (const auto bind :
       {bind_dense_layers, bind_image_layers, bind_sequence_layers, bind_autoencoders, bind_codes, bind_classifiers})
    bind(module);
}

}  // namespace plait::python
