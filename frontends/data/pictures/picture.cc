#include "plait/frontends/data/pictures/picture.h"

#include <png.h>

#include <array>
#include <csetjmp>
#include <cstdio>

// jpeglib.h needs FILE to be declared first.
#include <jerror.h>
#include <jpeglib.h>

#include "plait/frontends/data/io/file_bytes.h"
#include "plait/frontends/data/io/text.h"

namespace plait::reading {
namespace {

class PngDecoder {
 public:
  explicit PngDecoder(const Bytes& file) {
    check(png_image_begin_read_from_memory(&png_, file.memory.get(), file.size));
  }
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_image_free(&png_); }

  ImageSize size() const { return {png_.height, png_.width, (png_.format & PNG_FORMAT_FLAG_COLOR) != 0 ? 3 : 1}; }

  void decode(uint8_t* pixels) {
    constexpr png_color kWhite{255, 255, 255};
    png_.format &= PNG_FORMAT_FLAG_COLOR;
    png_.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;  // Or 16-bit values would be taken as linear light, and brightened.
    check(png_image_finish_read(&png_, &kWhite, pixels, 0, nullptr));
  }

 private:
  void check(int succeeded) const {
    if (succeeded == 0) fail("the PNG picture is cut off or damaged: ", excerpt(png_.message));
  }

  png_image png_{.version = PNG_IMAGE_VERSION};
};

class JpegDecoder {
 public:
  explicit JpegDecoder(const Bytes& file) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = give_up;
    // libjpeg only warns of missing or corrupt data, and fills the gap with grey.
    errors_.emit_message = [](j_common_ptr jpeg, int level) {
      const int code = jpeg->err->msg_code;
      if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR) give_up(jpeg);
    };
    guarded([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_mem_src(&jpeg_, reinterpret_cast<const uint8_t*>(file.memory.get()), file.size);
      jpeg_read_header(&jpeg_, TRUE);
    });
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }

  ImageSize size() const { return {jpeg_.image_height, jpeg_.image_width, jpeg_.num_components == 1 ? 1 : 3}; }

  void decode(uint8_t* pixels) {
    if (jpeg_.num_components == 4) fail("the JPEG picture is in CMYK; save it in RGB");
    jpeg_.out_color_space = size().channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_.progress = &progress_;
    guarded([&] {
      jpeg_start_decompress(&jpeg_);
      while (jpeg_.output_scanline < jpeg_.output_height) {
        uint8_t* row = pixels + jpeg_.output_scanline * size().width * size().channels;
        jpeg_read_scanlines(&jpeg_, &row, 1);
      }
    });
  }

 private:
  [[noreturn]] static void give_up(j_common_ptr jpeg) {
    std::longjmp(static_cast<JpegDecoder*>(jpeg->client_data)->escape_, 1);  // NOLINT(cert-err52-cpp)
  }

  /// Each scan of a progressive picture is a pass over all of it, and takes only a few bytes of the file.
  static void limit_scans(j_common_ptr jpeg) {
    constexpr int kMaxScans = 100;
    if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > kMaxScans) ERREXIT(jpeg, JERR_BAD_SCAN_SCRIPT);
  }

  /// libjpeg leaves a failed call by longjmp, so `calls` must own nothing.
  template <class F>
  void guarded(const F& calls) {
    if (setjmp(escape_) == 0) {  // NOLINT(cert-err52-cpp)
      calls();
      return;
    }
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), message.data());
    jpeg_destroy_decompress(&jpeg_);
    fail("the JPEG picture is cut off or damaged: ", excerpt(message.data()));
  }

  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{.progress_monitor = limit_scans};
  std::jmp_buf escape_{};
};

/// Calls `use` with the decoder that the file's first byte calls for.
template <class F>
auto with_decoder(const std::filesystem::path& file, const F& use) {
  return naming_file(file, [&] {
    const Bytes bytes = read_stored(file, 0, size_of_file(file));
    const auto checked_use = [&](auto&& decoder) {
      check_expansion(element_count(decoder.size().dims()), bytes.size);
      return use(decoder);
    };
    if (bytes.size > 0 && *bytes.memory == std::byte{0x89}) return checked_use(PngDecoder(bytes));
    if (bytes.size > 0 && *bytes.memory == std::byte{0xff}) return checked_use(JpegDecoder(bytes));
    fail("this is neither a PNG nor a JPEG picture");
  });
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const ImageSize& size) {
  out << size.height << 'x' << size.width;
  if (size.channels == 1) return out << " grey";
  return size.channels == 3 ? out << " colour" : out << " with " << size.channels << " channels";
}

ImageSize picture_size(const std::filesystem::path& file) {
  return with_decoder(file, [](auto& decoder) { return decoder.size(); });
}

Tensor read_picture(const std::filesystem::path& file) {
  return with_decoder(file, [](auto& decoder) {
    Tensor pixels = Tensor::uninitialized(decoder.size().dims(), DType::uint8);
    decoder.decode(pixels.data<uint8_t>());
    return pixels;
  });
}

}  // namespace plait::reading
