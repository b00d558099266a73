#pragma once

#include "plait/models/layers.h"

namespace plait {

struct Autoencoder {
  Value codes;
  Value reconstruction;  ///< With flat rows.
  Value loss;
};

struct SparseAutoencoderOptions {
  int64_t hidden = 25;
  double sparsity = 0.01;      ///< ρ, the mean activation that each unit is drawn to.
  double decay = 1e-4;         ///< λ.
  double sparsity_weight = 3;  ///< β.
  Activation output = Activation::sigmoid;
  std::string name = "encoder";  ///< Of the encoding layer. The decoding one is `name.decoder`.
};

/// Σ‖y − x‖²/2m + (λ/2)·ΣW² + β·Σ KL(ρ ‖ a unit's mean), with a sigmoid encoder.
Autoencoder sparse_autoencoder(const Arg& x, const SparseAutoencoderOptions& options = {});

struct EncoderLayer {
  std::string name = "encoder";
  int64_t hidden = 200;
  double sparsity = 0;  ///< ρ, or 0 for no sparsity penalty.
  double dropout = 0;   ///< On the layer's input, which makes the autoencoder a denoising one.
};

struct RectifiedAutoencoderOptions {
  double sparsity_weight = 1;  ///< β.
  /// For data with negative numbers, which no ReLU can give: the last decoder is linear, under squared error.
  bool signed_data = false;
};

/// Sigmoid encoders, and decoders relu(z) that mirror them, with the loss Σ(relu(z)²/2 − x·z)/m. Its gradient for z is
/// the error relu(z) − x, so an output unit that is off still learns, as it would not under squared error.
Autoencoder rectified_autoencoder(const Arg& x, const std::vector<EncoderLayer>& layers,
                                  const RectifiedAutoencoderOptions& options = {});

}  // namespace plait
