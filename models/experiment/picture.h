#pragma once

#include <string>
#include <variant>
#include <vector>

#include "plait/graph/tensor.h"

namespace plait {

/// Small images in a grid, filled row by row.
struct Mosaic {
  enum class Scale {
    each,    ///< 0 is mid-grey, and each tile's largest magnitude is black or white. For filters.
    shared,  ///< The least and the greatest element of all tiles are black and white.
  };

  Tensor tiles;  ///< float32 [count, height, width, channels], with 1 or 3 channels.
  Scale scale = Scale::each;
  int64_t columns = 0;  ///< 0: about as many as rows.
};

/// A matrix with a colour for each element, such as a covariance.
struct Heatmap {
  Tensor values;  ///< float32 [rows, columns].
};

struct Series {
  std::string name;
  std::vector<double> x;
  std::vector<double> y;
  bool joined = true;  ///< A line; otherwise dots.
};

struct Plot {
  std::string x_label;
  std::string y_label;
  std::vector<Series> series;
  bool equal_axes = false;  ///< Whether a unit must be as long on one axis as on the other.
};

struct Confusion {
  std::vector<std::string> classes;
  Tensor counts;  ///< int64 [true class, predicted class].
};

/// Something to look at, as data for a front end to draw.
struct Picture {
  std::string name;  ///< Unique in a result, and fit for a file: "filters".
  std::string caption;
  std::variant<Mosaic, Heatmap, Plot, Confusion> content;
};

/// Rows as tiles of the sizes `image`, [height, width, channels]. Channels that make no colour get a tile each.
Mosaic mosaic_of_rows(const Tensor& rows, const Dims& image, Mosaic::Scale scale = Mosaic::Scale::shared);

/// The first 1024 filters of a layer's weights, which are [..., filters].
Mosaic mosaic_of_filters(const Tensor& weights, const Dims& image);

/// A line of tiles for each tensor, all with equally many rows, to compare them.
Mosaic mosaic_of_versions(const std::vector<Tensor>& versions, const Dims& image);

/// Dots at the rows of `points`, [n, 2].
Series dots(std::string name, const Tensor& points);

}  // namespace plait
