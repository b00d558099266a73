#pragma once

#include <string>
#include <variant>
#include <vector>

#include "plait/graph/tensor.h"

namespace plait {

/// Small images in a grid, filled row by row.
struct Mosaic {
  enum class Scale {
    each,    ///< 0 is mid-grey, and each tile's largest magnitude is black or white. This suits filters.
    shared,  ///< The least and the greatest element of all tiles are black and white.
  };

  Tensor tiles;  ///< float32 [count, height, width, channels], with 1 or 3 channels.
  Scale scale = Scale::each;
  int64_t columns = 0;  ///< With 0, the grid is about square.
};

/// A matrix with a colour for each element, such as a covariance.
struct Heatmap {
  Tensor values;  ///< float32 [rows, columns].
};

struct Series {
  std::string name;
  std::vector<double> x;
  std::vector<double> y;
  bool joined = true;  ///< Whether the points are joined by a line, or drawn as dots.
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

/// Text to read, with its line breaks.
struct Passage {
  std::string text;
};

/// Something to look at, as data for a front end to draw.
struct Picture {
  std::string name;  ///< A name that is unique in a result and can name a file, such as "filters".
  std::string caption;
  std::variant<Mosaic, Heatmap, Plot, Confusion, Passage> content;
};

/// A table to read.
struct Listing {
  std::string title;
  std::string caption;
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> rows;
  std::vector<double> bars;  ///< Unless this is empty, each row has a bar of this length, from 0 to 1.
  Tensor images;             ///< If this is defined, each row has an image: float32 [rows, height, width, 1 or 3].
};

/// Shows rows as tiles of the sizes `image`, [height, width, channels]. Unless there are 1 or 3 channels, each channel
/// gets a tile of its own.
Mosaic mosaic_of_rows(const Tensor& rows, const Dims& image, Mosaic::Scale scale = Mosaic::Scale::shared);

/// The first 1024 filters of a layer's weights, which are [..., filters]. Those of a convolution need no `image`.
Mosaic mosaic_of_filters(const Tensor& weights, const Dims& image = {});

/// Shows each tensor as one line of tiles, for comparison. All must have the same number of rows.
Mosaic mosaic_of_versions(const std::vector<Tensor>& versions, const Dims& image);

/// Dots at the rows of `points`, [n, 2].
Series dots(std::string name, const Tensor& points);

}  // namespace plait
