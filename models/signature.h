#pragma once

#include <string_view>
#include <vector>

#include "plait/models/autoencoder.h"

namespace plait {

/// One word of a signature, such as `C:12@5x5,relu`.
struct Layer {
  enum class Type { dense, conv, pool, autoencoder, residual, global_pool, lstm, gru };

  static constexpr int64_t kMaxNumber = 1'000'000;

  Type type = Type::dense;
  std::string word;   ///< The word as it was written, for messages.
  std::string name;   ///< The layer's letters and position, such as `c1`. It names the parameters and the value.
  int64_t units = 0;  ///< The units or maps. It is 0 for the bare `F`, whose size comes from the data.
  Extent window = 1;
  Activation activation = Activation::sigmoid;
  bool max = false;
  bool batch_norm = false;
  bool bidirectional = false;
  int64_t reads = 0;  ///< How many input maps each map reads. With 0, it reads all.
  int64_t stride = 1;
  int64_t padding = 0;
  double dropout = 0;
  double sparsity = 0;
};

/// A network as a line of text, such as "C:12@9x9 P:2x2,max F". docs/models.md has the language.
class Signature {
 public:
  static constexpr size_t kMaxLayers = 1000;

  /// Parses the text. An error names the faulty word.
  explicit Signature(std::string_view text);

  const std::vector<Layer>& layers() const { return layers_; }
  /// Whether the signature ends in a bare `F`. Otherwise it is a stack of autoencoders.
  bool supervised() const { return layers_.back().type == Layer::Type::dense; }

  /// Applies the layers to `x`, and returns the logits, `outputs` wide, or else the last codes. `random` draws the
  /// sparse connections of `sc:`.
  Value apply(const Arg& x, int64_t outputs, Random random = Random(1)) const;

  /// The `A` layers, for `rectified_autoencoder`, which names their parameters as `apply` does.
  std::vector<EncoderLayer> encoders() const;

 private:
  std::vector<Layer> layers_;
};

}  // namespace plait
