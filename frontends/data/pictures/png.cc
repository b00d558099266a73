// Decodes PNG with libpng. PNG is the usual format for 16-bit pictures, and conda-forge's GraphicsMagick keeps 8 bits.
// libpng's simplified interface will not do: it applies gamma, and misreads interlaced 16-bit files.

#include <png.h>

#include <array>
#include <csetjmp>
#include <cstdio>
#include <cstring>

#include "plait/frontends/data/io/byte_order.h"
#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/pictures/decoder.h"
#include "plait/frontends/data/pictures/tags.h"

namespace plait::reading {
namespace {

/// The chunks are walked here, since libpng reaches those after the pixels only by decoding the pixels.
int png_orientation(std::string_view file) {
  constexpr size_t kSignatureSize = 8;
  constexpr size_t kChunkOverhead = 12;  // Each has a length, a type and a checksum.
  std::string_view exif;
  std::string_view xmp;
  for (size_t at = kSignatureSize; at + kChunkOverhead <= file.size();) {
    const size_t size = unsigned_at(&file[at], 4, true);
    const std::string_view type = file.substr(at + 4, 4);
    const std::string_view body = file.substr(at + 8, size);
    if (type == "eXIf") exif = body;
    if (type == "iTXt" && body.starts_with("XML:com.adobe.xmp")) xmp = body;
    at += kChunkOverhead + size;
  }
  return orientation_in(exif, xmp);
}

class PngDecoder final : public PictureDecoder {
 public:
  explicit PngDecoder(std::string_view file) : unread_(file) {
    png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, give_up, [](png_structp, png_const_charp) {});
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) throw std::bad_alloc();
    guarded([&] {
      png_set_read_fn(png_, this, read_bytes);
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);  // The pixels need no optional chunk.
      png_read_info(png_, info_);
      png_set_expand(png_);  // A palette becomes RGB, 1 to 4 bits become 8, and a transparent colour becomes alpha.
      if (!kBigEndianHost) png_set_swap(png_);
      passes_ = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });
    const int type = png_get_color_type(png_, info_);
    header_ = {.height = png_get_image_height(png_, info_),
               .width = png_get_image_width(png_, info_),
               .colours = (type & PNG_COLOR_MASK_COLOR) != 0 ? 3 : 1,
               .extra = (type & PNG_COLOR_MASK_ALPHA) != 0 ? PictureHeader::Extra::alpha : PictureHeader::Extra::none,
               .deep = png_get_bit_depth(png_, info_) == 16,
               .orientation = png_orientation(file)};
  }

  ~PngDecoder() override { png_destroy_read_struct(&png_, &info_, nullptr); }

  void read_samples(std::byte* samples) override {
    guarded([&] {
      for (int pass = 0; pass < passes_; ++pass) {
        for (int64_t y = 0; y < header_.height; ++y) {
          png_read_row(png_, reinterpret_cast<png_bytep>(samples + y * header_.width * header_.pixel_bytes()), nullptr);
        }
      }
    });
  }

 private:
  static void read_bytes(png_structp png, png_bytep bytes, size_t count) {
    std::string_view& unread = static_cast<PngDecoder*>(png_get_io_ptr(png))->unread_;
    if (count > unread.size()) png_error(png, "unexpected end of file");
    std::memcpy(bytes, unread.data(), count);
    unread.remove_prefix(count);
  }

  [[noreturn]] static void give_up(png_structp png, png_const_charp message) {
    auto& kept = static_cast<PngDecoder*>(png_get_error_ptr(png))->message_;
    std::snprintf(kept.data(), kept.size(), "%s", message);
    png_longjmp(png, 1);
  }

  /// libpng leaves a failed call by longjmp, so `calls` must own nothing.
  template <class F>
  void guarded(const F& calls) {
    if (setjmp(png_jmpbuf(png_)) == 0) {
      calls();
      return;
    }
    png_destroy_read_struct(&png_, &info_, nullptr);
    fail("the PNG picture is cut off or damaged: ", in_quotes(message_.data()));
  }

  std::string_view unread_;
  std::array<char, 128> message_{};
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  int passes_ = 1;
};

}  // namespace

std::unique_ptr<PictureDecoder> png_decoder(std::string_view file) { return std::make_unique<PngDecoder>(file); }

}  // namespace plait::reading
