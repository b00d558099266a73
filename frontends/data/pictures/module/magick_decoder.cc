// Decodes pictures with GraphicsMagick, and follows Pillow wherever the two read a file differently.

#include <omp.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdarg>
#include <cstdio>
#include <ctime>
#include <limits>
#include <memory>
#include <span>
#include <string>

// GraphicsMagick needs the C headers above to come first.
#include <magick/api.h>

#include "plait/frontends/data/io/byte_order.h"
#include "plait/frontends/data/pictures/decoder.h"
#include "plait/frontends/data/pictures/tags.h"
#include "plait/graph/base/error.h"

namespace plait::reading {
namespace {

using Extra = PictureHeader::Extra;
using MagickImage = std::unique_ptr<Image, decltype(&DestroyImageList)>;

/// Keeps GraphicsMagick from starting OpenMP threads, since the caller decodes a picture on each of its own.
class SingleThreaded {
 public:
  SingleThreaded() {
    static const bool kStarted = InitializeMagickEx(nullptr, MAGICK_OPT_NO_SIGNAL_HANDER, nullptr) == MagickPass;
    if (!kStarted) fail("GraphicsMagick, which reads pictures, cannot start");
    // GraphicsMagick indexes its buffers by the thread's number, which is above 0 inside a caller's parallel region.
    omp_set_num_threads(omp_get_thread_num() + 1);
  }
  SingleThreaded(const SingleThreaded&) = delete;
  SingleThreaded& operator=(const SingleThreaded&) = delete;
  ~SingleThreaded() { omp_set_num_threads(threads_); }

 private:
  int threads_ = omp_get_max_threads();
};

struct MagickErrors : ExceptionInfo {
  MagickErrors() : ExceptionInfo() { GetExceptionInfo(this); }
  MagickErrors(const MagickErrors&) = delete;
  MagickErrors& operator=(const MagickErrors&) = delete;
  ~MagickErrors() { DestroyExceptionInfo(this); }
};

class MagickDecoder final : public PictureDecoder {
 public:
  MagickDecoder(std::string format, std::string_view file) : format_(std::move(format)), file_(file) {
    if (has_webp_flag(kAnimated)) fail("the WebP picture is animated; save one frame of it");
    if (format_ == "PNM" && file_[1] != '1' && file_[1] != '4') take_over_pnm_scaling();
    if (format_ == "BMP" && field(kBmpBits, 2) == 16 && field(kBmpCompression, 4) == 0) spell_out_bmp_masks();
    const MagickImage outline = read_with(PingBlob);
    header_.height = static_cast<int64_t>(outline->rows);
    header_.width = static_cast<int64_t>(outline->columns);
    frame_ = {outline->columns, outline->rows, 0, 0};
    if (format_ == "GIF") place_frame(outline->page);
    describe(*outline);
  }

  /// Only decoding gives the colours of a palette and the tags of a WebP file.
  void complete_header() override {
    if (format_ != "BMP" && format_ != "GIF" && !has_webp_flag(kExif | kXmp)) return;
    decode();
    describe(*image_);
  }

  void read_samples(std::byte* samples) override {
    if (!image_) decode();
    if (header_.deep) {
      copy_samples(reinterpret_cast<uint16_t*>(samples));
    } else {
      copy_samples(reinterpret_cast<uint8_t*>(samples));
    }
  }

 private:
  enum FieldOffset { kWebpFlags = 20, kBmpPixels = 10, kBmpBits = 28, kBmpCompression = 30, kBmpMasks = 54 };
  enum WebpFlag { kAnimated = 2, kXmp = 4, kExif = 8 };

  /// The little-endian integer at an offset in the file, or 0 beyond its end.
  uint64_t field(size_t offset, int size) const {
    return offset + size <= file_.size() ? unsigned_at(&file_[offset], size, false) : 0;
  }

  bool has_webp_flag(int flags) const {
    return format_ == "WebP" && file_.substr(12, 4) == "VP8X" && (field(kWebpFlags, 1) & flags) != 0;
  }

  [[noreturn]] void refuse_as_damaged(const char* reason) const {
    fail("the ", format_, " picture is cut off or damaged", reason != nullptr ? text(": ", reason) : "");
  }

  /// libjpeg only warns of corrupt data, and fills the gap with grey. It also warns of spare bytes and of odd headers
  /// that cameras write, which do no harm.
  static bool pixels_are_lost(const ExceptionInfo& errors) {
    const std::string_view warning = errors.reason != nullptr ? errors.reason : "";
    return warning.starts_with("Premature end of JPEG") ||
           (warning.starts_with("Corrupt JPEG data") && warning.find("extraneous") == std::string_view::npos);
  }

  /// Reads the first frame. Naming the format keeps GraphicsMagick from trying others, some of which run programs.
  MagickImage read_with(decltype(&BlobToImage) read) const {
    const SingleThreaded single_threaded;
    const std::unique_ptr<ImageInfo, decltype(&DestroyImageInfo)> info(CloneImageInfo(nullptr), DestroyImageInfo);
    std::snprintf(info->filename, sizeof(info->filename), "%s:", format_.c_str());
    info->subrange = 1;
    MagickErrors errors;
    MagickImage image(read(info.get(), file_.data(), file_.size(), &errors), DestroyImageList);
    if (!image || errors.severity >= ErrorException || pixels_are_lost(errors)) refuse_as_damaged(errors.reason);
    if (image->exception.severity >= ErrorException) refuse_as_damaged(image->exception.reason);
    return image;
  }

  void decode() {
    if (format_ == "JPEG" && !jpeg_has_its_end(file_)) refuse_as_damaged("its end is missing");
    image_ = read_with(BlobToImage);
    if (image_->rows != frame_.height || image_->columns != frame_.width) {
      refuse_as_damaged("its pixels do not match its header");
    }
  }

  /// GraphicsMagick misreads a binary file whose white is not 255 or 65535, and some versions trip over comments. So it
  /// gets a copy with a plain header, and `stretch_to_white` scales the samples.
  void take_over_pnm_scaling() {
    const auto [width, height, digits] = pnm_header(file_);
    uint16_t white = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), white);
    if (white == 0) refuse_as_damaged("its header has no maximum from 1 to 65535");
    header_.deep = white > 255;
    pnm_white_ = white;
    patched_file_ = text(file_.substr(0, 2), ' ', width, ' ', height, header_.deep ? " 65535" : " 255",
                         file_.substr(digits.data() + digits.size() - file_.data()));
    file_ = patched_file_;
  }

  /// A plain 16-bit BMP has five bits for each colour, but some versions of GraphicsMagick assume six for green.
  void spell_out_bmp_masks() {
    constexpr std::string_view kMasks("\0\x7c\0\0\xe0\3\0\0\x1f\0\0\0", 12);
    if (file_.size() < kBmpMasks) refuse_as_damaged(nullptr);
    const uint64_t pixels = field(kBmpPixels, 4) + kMasks.size();
    patched_file_ = std::string(file_).insert(kBmpMasks, kMasks);
    patched_file_[kBmpCompression] = 3;  // This means that masks follow the header.
    for (int i = 0; i < 4; ++i) patched_file_[kBmpPixels + i] = static_cast<char>(pixels >> 8 * i);
    file_ = patched_file_;
  }

  /// The first frame of a GIF may cover only a part of the picture.
  void place_frame(const RectangleInfo& page) {
    frame_.x = page.x;
    frame_.y = page.y;
    header_.height = std::max<int64_t>(page.y + header_.height, static_cast<int64_t>(page.height));
    header_.width = std::max<int64_t>(page.x + header_.width, static_cast<int64_t>(page.width));
  }

  /// Sets all of the header but the sizes.
  void describe(const Image& image) {
    if (image.colorspace == LABColorspace) fail("the picture is in the Lab colour space; save it in RGB");
    header_.colours = is_grey(image) ? 1 : 3;
    header_.extra = image.colorspace == CMYKColorspace ? Extra::black : has_alpha(image) ? Extra::alpha : Extra::none;
    if (format_ == "TIFF") header_.deep = tiff_bits() > 8;
    if (header_.deep && QuantumDepth < 16) {
      fail("the ", format_,
           " picture has more than 8 bits, which this system's GraphicsMagick cannot keep; convert it in "
           "Python with PIL.Image.open(FILE).save('picture.png')");
    }
    header_.orientation = orientation_in(format_ == "TIFF" ? file_ : profile(image, "EXIF"), profile(image, "XMP"));
  }

  /// This asks how the file stores its pixels. A colour file whose pixels happen to be grey still has three channels.
  bool is_grey(const Image& image) const {
    constexpr uint64_t kTiffBlackIsZero = 1;
    if (format_ == "JPEG") return image.colors > 0;
    if (format_ == "PNM") return file_[1] != '3' && file_[1] != '6';
    if (format_ == "TIFF") return tiff_tag(file_, TiffTag::photometric).value_or(0) <= kTiffBlackIsZero;
    const auto is_grey_entry = [](const PixelPacket& entry) {
      return entry.red == entry.green && entry.red == entry.blue;
    };
    return image.colors > 0 && std::ranges::all_of(std::span(image.colormap, image.colors), is_grey_entry);
  }

  /// GraphicsMagick also takes for alpha the unused byte of a plain BMP, and a TIFF channel of unspecified meaning.
  bool has_alpha(const Image& image) const {
    if (format_ == "BMP" && field(kBmpCompression, 4) == 0) return false;
    if (format_ == "TIFF" && tiff_tag(file_, TiffTag::extra_samples) == 0U) return false;
    return image.matte != 0;
  }

  uint64_t tiff_bits() const {
    constexpr uint64_t kUnsigned = 1;
    const uint64_t bits = tiff_tag(file_, TiffTag::bits_per_sample).value_or(1);
    if (bits > 16 || tiff_tag(file_, TiffTag::sample_format).value_or(kUnsigned) != kUnsigned) {
      fail(
          "the TIFF picture holds floating-point, signed or 32-bit numbers, which have no fixed range; save them as "
          "an array, in Python with numpy.save('picture.npy', numpy.asarray(PIL.Image.open(FILE)))");
    }
    return bits;
  }

  static std::string_view profile(const Image& image, const char* name) {
    size_t size = 0;
    const unsigned char* bytes = GetImageProfile(&image, name, &size);
    return {reinterpret_cast<const char*>(bytes), bytes != nullptr ? size : 0};
  }

  template <class T>
  void copy_samples(T* samples) const {
    T* out = samples;
    const bool colour = header_.colours == 3;
    const Extra extra = header_.extra;
    const auto put = [&](Quantum quantum, bool inverted) {
      *out++ = static_cast<T>(ScaleQuantumToShort(inverted ? MaxRGB - quantum : quantum) >> (16 - 8 * sizeof(T)));
    };
    const auto put_pixel = [&](const PixelPacket& pixel) {
      put(pixel.red, extra == Extra::black);
      if (colour) put(pixel.green, extra == Extra::black);
      if (colour) put(pixel.blue, extra == Extra::black);
      // GraphicsMagick keeps black, or the opposite of alpha, in this field.
      if (extra != Extra::none) put(pixel.opacity, true);
    };
    // Around a GIF's frame, Pillow has the transparent colour or else the palette's first.
    PixelPacket around = image_->colors > 0 ? image_->colormap[0] : PixelPacket{};
    around.opacity = TransparentOpacity;
    MagickErrors errors;
    for (int64_t y = -frame_.y; y < header_.height - frame_.y; ++y) {
      std::span<const PixelPacket> row;
      if (y >= 0 && y < static_cast<int64_t>(frame_.height)) {
        const PixelPacket* pixels = AcquireImagePixels(image_.get(), 0, y, frame_.width, 1, &errors);
        if (pixels == nullptr) refuse_as_damaged(errors.reason);
        row = {pixels, frame_.width};
      }
      for (int64_t x = 0; x < frame_.x; ++x) put_pixel(around);
      for (const PixelPacket& pixel : row) put_pixel(pixel);
      for (int64_t x = frame_.x + std::ssize(row); x < header_.width; ++x) put_pixel(around);
    }
    stretch_to_white(std::span(samples, out));
  }

  /// Scales samples of an unusual depth as Pillow does, so that white is the type's largest number.
  template <class T>
  void stretch_to_white(std::span<T> samples) const {
    constexpr double kWhite = std::numeric_limits<T>::max();
    if (pnm_white_ > 0 && pnm_white_ < kWhite) {
      for (T& sample : samples) sample = static_cast<T>(std::min(std::rint(sample / pnm_white_ * kWhite), kWhite));
    }
    if (format_ != "BMP" || field(kBmpBits, 2) != 16 || header_.channels() != 3) return;
    const bool six_green_bits = field(kBmpMasks + 4, 4) == 0x7e0;
    for (size_t i = 0; i < samples.size(); ++i) {
      const int bits = i % 3 == 1 && six_green_bits ? 6 : 5;
      samples[i] = static_cast<T>((samples[i] >> (8 - bits)) * 255 / ((1 << bits) - 1));
    }
  }

  std::string format_;
  std::string_view file_;
  std::string patched_file_;
  double pnm_white_ = 0;   ///< It is 0 in other formats.
  RectangleInfo frame_{};  ///< The part of the picture that `image_` covers.
  MagickImage image_{nullptr, DestroyImageList};
};

}  // namespace

PictureDecoder* plait_new_picture_decoder(const char* format, const char* file, size_t size) {
  return new MagickDecoder(format, {file, size});
}

}  // namespace plait::reading
