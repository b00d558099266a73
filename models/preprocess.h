#pragma once

#include "plait/models/compose.h"
#include "plait/models/dataset.h"

namespace plait {

// A function here that returns a Value or a Formula becomes part of the graph, so that a saved model takes raw
// examples.

/// `count` square patches from random places in `images` [n, height, width, channels], with their element type.
/// If the images are sharded among ranks, each patch stays with its image.
Tensor sample_patches(const Tensor& images, int64_t side, int64_t count, Random random);

/// Each example, flattened, less its own mean.
Value centre(const Arg& x);

/// Each example, flattened and scaled to length 1. An example of zeros stays zeros.
Value unit_length(const Arg& x);

/// Each example less its own mean, over its own standard deviation. A constant example becomes zeros.
Value standardize_each(const Arg& x);

/// Local contrast normalization: each pixel less its neighbourhood's mean, over max(1, that neighbourhood's deviation).
/// The neighbourhood is a Gaussian of deviation `sigma`, cut to an odd `side`. The images lose `side` − 1 pixels.
Value normalize_contrast(const Arg& images, int64_t side, double sigma);

/// The mean and the standard deviation of each column. Both are float64, and shaped like one row.
struct ColumnStatistics {
  Tensor mean;
  Tensor deviation;  ///< 1 for a constant column.
};

ColumnStatistics column_statistics(const Tensor& rows, const Execution& execution = {});

/// (x − mean) / deviation, by the statistics of `rows`. For float64 rows, the model must be float64 too.
Formula column_standardizer(const Tensor& rows, const Execution& execution = {});

/// The preprocessing that brings training examples to a scale that a new model learns well from. Tables and arrays get
/// `column_standardizer`. Images that are dark, faint or far from [0, 1] are stretched to that range, all pixels alike.
/// Other images need nothing, and the result is null.
Formula standardizer_for(Form form, const Tensor& rows, const Execution& execution = {});

/// Centres each patch, clips it at so many deviations of all the centred `patches`, and scales it to ±1.
Formula patch_clipper(const Tensor& patches, double deviations, const Execution& execution = {});

/// An affine function of a patch, as the filters and the bias that `conv2d` needs to take it at every place.
struct PatchFilters {
  Tensor filters;  ///< [height, width, channels, outputs].
  Tensor bias;
};

/// Folds the operations of `affine`, such as centring, whitening and a trained layer, into one convolution over patches
/// of the sizes [height, width, channels]. Throws if it is not affine.
PatchFilters fold_into_filters(const Formula& affine, const Dims& patch, const Execution& execution = {});

}  // namespace plait
