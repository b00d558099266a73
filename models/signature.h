#pragma once

#include <string_view>
#include <vector>

#include "plait/models/autoencoder.h"

namespace plait {

/// One word of a signature, such as `C:12@5x5,relu`.
struct Layer {
  enum class Type { dense, conv, pool, autoencoder };

  static constexpr int64_t kLargestNumber = 1'000'000;

  Type type = Type::dense;
  std::string word;   ///< As it was written, for messages.
  std::string name;   ///< Its letter and its place, as in `c1`, `p2`, `f3`: the name of its parameters and its value.
  int64_t units = 0;  ///< Or maps. 0 for the bare `F`, which the data sizes.
  Extent window = 1;
  Activation activation = Activation::sigmoid;
  bool max = false;
  int64_t reads = 0;  ///< The input maps that each map reads; 0 for all.
  int64_t stride = 1;
  int64_t padding = 0;
  double dropout = 0;
  double sparsity = 0;
};

/// A network as a line of text, such as "C:12@9x9 P:2x2,max F". docs/models.md has the language.
class Signature {
 public:
  static constexpr size_t kMaxLayers = 1000;

  /// Throws one line that names the faulty word.
  explicit Signature(std::string_view text);

  const std::vector<Layer>& layers() const { return layers_; }
  /// Whether it ends in a bare `F`. Otherwise it is a stack of autoencoders.
  bool supervised() const { return layers_.back().type == Layer::Type::dense; }

  /// The layers applied to `x`: the logits, `outputs` wide, or else the last codes. `random` draws the connections of
  /// `sc:`.
  Value apply(const Arg& x, int64_t outputs, Random random = Random(1)) const;

  /// Its `A` layers, for `rectified_autoencoder`, which names their parameters as `apply` does.
  std::vector<EncoderLayer> encoders() const;

 private:
  std::vector<Layer> layers_;
};

}  // namespace plait
