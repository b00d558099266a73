#include "plait/frontends/data/pictures/picture.h"

#include <dlfcn.h>

#include <cmath>
#include <limits>

#include "plait/frontends/data/io/companion.h"
#include "plait/frontends/data/io/file_bytes.h"
#include "plait/frontends/data/io/file_type.h"
#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/pictures/decoder.h"

namespace plait::reading {
namespace {

auto load_picture_module() {
  void* module = dlopen(beside_library(PLAIT_PICTURE_MODULE).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (module == nullptr) fail("cannot load the module that reads pictures: ", dlerror());
  return reinterpret_cast<decltype(&plait_new_picture_decoder)>(dlsym(module, "plait_new_picture_decoder"));
}

std::unique_ptr<PictureDecoder> decoder_for(std::string_view file) {
  const std::string format(picture_format(file));
  if (format == "PNG") return png_decoder(file);
  if (format.empty()) {
    refuse_foreign_format(file);
    if (file.starts_with("\x1f\x8b")) fail("a picture cannot be read while it is gzipped; unpack it first");
    fail(file.empty() ? "the file is empty" : "this is not a PNG, JPEG, BMP, GIF, PNM, TIFF or WebP picture");
  }
  static const auto kNewDecoder = load_picture_module();
  return std::unique_ptr<PictureDecoder>(kNewDecoder(format.c_str(), file.data(), file.size()));
}

/// Calls `use` with a decoder whose header is complete and within the limits.
template <class F>
auto with_decoder(const std::filesystem::path& file, const F& use) {
  return naming_file(file, [&] {
    const Bytes bytes = read_stored(file, 0, size_of_file(file));
    const std::unique_ptr<PictureDecoder> decoder = decoder_for(bytes.view());
    const PictureHeader& header = decoder->header();
    if (header.height <= 0 || header.width <= 0) fail("the picture has no pixels");
    check_expansion(element_count({header.height, header.width, header.colours}), bytes.size);
    decoder->complete_header();
    return use(*decoder);
  });
}

/// Orientations 5 to 8 store the picture's rows as columns.
ImageSize upright_size(const PictureHeader& header) {
  if (header.orientation >= 5) return {header.width, header.height, header.colours};
  return {header.height, header.width, header.colours};
}

/// Where the upright picture's pixels lie among the stored ones.
struct UprightLayout {
  explicit UprightLayout(const PictureHeader& header) : row_stride(header.width) {
    const auto is_any_of = [&](std::string_view orientations) {
      return orientations.find(static_cast<char>('0' + header.orientation)) != std::string_view::npos;
    };
    if (is_any_of("2378")) {  // The stored rows are read from right to left.
      first += header.width - 1;
      column_stride = -1;
    }
    if (is_any_of("3467")) {  // The stored columns are read from the bottom up.
      first += (header.height - 1) * header.width;
      row_stride = -header.width;
    }
    if (header.orientation >= 5) std::swap(row_stride, column_stride);
  }

  int64_t first = 0;
  int64_t row_stride;
  int64_t column_stride = 1;
};

/// Turns the samples upright, lays what is transparent on white, and turns CMYK into RGB, all with Pillow's formulas.
template <class Sample, class Pixel>
void finish_picture(const PictureHeader& header, const Sample* samples, Pixel* out) {
  constexpr uint32_t kWhite = std::numeric_limits<Sample>::max();
  const ImageSize size = upright_size(header);
  const UprightLayout layout(header);
  for (int64_t y = 0; y < size.height; ++y) {
    for (int64_t x = 0; x < size.width; ++x) {
      const Sample* pixel =
          samples + (layout.first + y * layout.row_stride + x * layout.column_stride) * header.channels();
      for (int colour = 0; colour < header.colours; ++colour) {
        uint32_t value = pixel[colour];
        if (header.extra != PictureHeader::Extra::none) {
          const uint32_t extra = pixel[header.colours];
          value = (value * extra + kWhite / 2) / kWhite;
          if (header.extra == PictureHeader::Extra::alpha) value += kWhite - extra;
        }
        *out++ = static_cast<Pixel>(value);
      }
    }
  }
}

Tensor decode_picture(PictureDecoder& decoder) {
  const PictureHeader& header = decoder.header();
  const Tensor samples = Tensor::uninitialized({header.height, header.width, header.pixel_bytes()}, DType::uint8);
  decoder.read_samples(samples.bytes());
  if (!header.deep && header.extra == PictureHeader::Extra::none && header.orientation == 1) return samples;

  const Tensor pixels = Tensor::uninitialized(upright_size(header).dims(), header.deep ? DType::int32 : DType::uint8);
  if (header.deep) {
    finish_picture(header, reinterpret_cast<const uint16_t*>(samples.bytes()), pixels.data<int32_t>());
  } else {
    finish_picture(header, samples.data<uint8_t>(), pixels.data<uint8_t>());
  }
  return pixels;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const ImageSize& size) {
  out << size.height << 'x' << size.width;
  if (size.channels == 1) return out << " grey";
  return size.channels == 3 ? out << " colour" : out << " with " << size.channels << " channels";
}

PictureInfo picture_info(const std::filesystem::path& file) {
  return with_decoder(file, [](const PictureDecoder& decoder) {
    return PictureInfo{upright_size(decoder.header()), decoder.header().deep};
  });
}

Tensor read_picture(const std::filesystem::path& file) { return with_decoder(file, decode_picture); }

std::optional<int64_t> square_side(int64_t count) {
  const int64_t side = std::llround(std::sqrt(static_cast<double>(count)));
  return side > 1 && side * side == count ? std::optional(side) : std::nullopt;
}

}  // namespace plait::reading
