#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

namespace plait::reading {

/// What a picture file stores, before it is turned upright and its last channel is merged into the others.
struct PictureHeader {
  /// The channel that follows the grey or the three colours. `black` is that of CMYK, and there all four samples are
  /// inverted, so that the largest value means no ink.
  enum class Extra { none, alpha, black };

  int64_t height = 0;
  int64_t width = 0;
  int colours = 1;  ///< 1 or 3.
  Extra extra = Extra::none;
  bool deep = false;    ///< Whether samples are uint16_t instead of uint8_t.
  int orientation = 1;  ///< EXIF's number for it, from 1 to 8.

  int channels() const { return colours + (extra == Extra::none ? 0 : 1); }
  int pixel_bytes() const { return channels() * (deep ? 2 : 1); }
};

/// Decodes one picture file, whose bytes must outlive it.
class PictureDecoder {
 public:
  PictureDecoder() = default;
  PictureDecoder(const PictureDecoder&) = delete;
  PictureDecoder& operator=(const PictureDecoder&) = delete;
  virtual ~PictureDecoder() = default;

  /// The sizes are known from the start, so that a caller can refuse a huge picture before anything is allocated.
  const PictureHeader& header() const { return header_; }

  /// Settles the rest of the header, for which some formats must be decoded.
  virtual void complete_header() {}

  /// Writes the samples, as [height, width, channels]. The header must be complete.
  virtual void read_samples(std::byte* samples) = 0;

 protected:
  PictureHeader header_;
};

std::unique_ptr<PictureDecoder> png_decoder(std::string_view file);

/// The entry point of the module that decodes all other formats. It is loaded on first use, because loading
/// GraphicsMagick takes longer than a whole prediction. `format` comes from `picture_format`. The caller owns the
/// result.
extern "C" [[gnu::visibility("default")]] PictureDecoder* plait_new_picture_decoder(const char* format,
                                                                                    const char* file, size_t size);

}  // namespace plait::reading
