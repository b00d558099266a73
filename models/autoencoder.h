#pragma once

#include "plait/models/layers.h"

namespace plait {

struct Autoencoder {
  Value codes;
  Value reconstruction;  ///< Its rows are flat.
  Value loss;
};

struct SparseAutoencoderOptions {
  int64_t hidden = 25;
  double sparsity = 0.01;      ///< ρ, the mean activation that each unit is drawn to.
  double decay = 1e-4;         ///< λ, the weight decay.
  double sparsity_weight = 3;  ///< β, the weight of the sparsity penalty.
  Activation output = Activation::sigmoid;
  std::string name = "encoder";  ///< The encoder's name. The decoder's is `NAME.decoder`.
};

/// Builds an autoencoder with a sigmoid encoder. For m rows, its loss is
/// Σ‖y − x‖²/2m + (λ/2)·ΣW² + β·Σ KL(ρ ‖ a unit's mean activation).
Autoencoder sparse_autoencoder(const Arg& x, const SparseAutoencoderOptions& options = {});

struct EncoderLayer {
  std::string name = "encoder";
  int64_t hidden = 200;
  double sparsity = 0;  ///< ρ, or 0 for no sparsity penalty.
  double dropout = 0;   ///< Dropout on the layer's input makes a denoising autoencoder.
};

struct RectifiedAutoencoderOptions {
  double sparsity_weight = 1;  ///< β, the weight of the sparsity penalty.
  /// Whether the data has negative numbers. A ReLU cannot give those, so the last decoder is then linear, and the loss
  /// is squared error.
  bool signed_data = false;
};

/// Builds sigmoid encoders and decoders relu(z) that mirror them. The loss is Σ(relu(z)²/2 − x·z)/m, whose gradient for
/// z is the error relu(z) − x. So an output unit that is off still learns, which it would not under squared error.
Autoencoder rectified_autoencoder(const Arg& x, const std::vector<EncoderLayer>& layers,
                                  const RectifiedAutoencoderOptions& options = {});

}  // namespace plait
