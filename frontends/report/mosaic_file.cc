#include "plait/frontends/report/mosaic_file.h"

#include "plait/frontends/report/raster.h"
#include "plait/graph/io/atomic_file.h"

namespace plait {

void save_png(const Mosaic& mosaic, const std::filesystem::path& path) {
  replace_file(path, report::to_png(report::render({mosaic.tiles.to_real(), mosaic.scale, mosaic.columns})));
}

}  // namespace plait
