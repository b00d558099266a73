#include "tests/frontends/data/pictures/picture_samples.h"

#include <png.h>
#include <webp/encode.h>
#include <zlib.h>

#include <cstdio>
#include <map>

#include "plait/graph/base/error.h"

// jpeglib.h needs FILE to be declared first.
#include <jpeglib.h>

namespace samples {
namespace {

template <class... T>
std::string integers(const std::string& type, T... numbers) {
  return elements({static_cast<double>(numbers)...}, type);
}

std::string big_endian_samples(const Picture& picture) {
  return elements(picture.samples, picture.bits == 32 ? ">f4" : picture.bits > 8 ? ">u2" : ">u1");
}

/// A TIFF header and one directory of 16-bit tags, between which `data` lies at offset 8.
std::string tiff_with(const std::map<int, int>& tags, const std::string& data, char byte_order) {
  const std::string u2{byte_order, 'u', '2'};
  const std::string u4{byte_order, 'u', '4'};
  std::string file = (byte_order == '<' ? "II" : "MM") + integers(u2, 42) + integers(u4, 8 + data.size()) + data +
                     integers(u2, tags.size());
  for (const auto& [tag, value] : tags) file += integers(u2, tag, 3) + integers(u4, 1) + integers(u2, value, 0);
  return file + integers(u4, 0);
}

/// The bytes of a pixel as blue, green, red and a fourth.
std::string bgra(const Picture& picture, int pixel) {
  const int channels = picture.channels();
  const int first = pixel * channels;
  const auto colour = [&](int index) { return picture.samples[first + (channels >= 3 ? index : 0)]; };
  return elements({colour(2), colour(1), colour(0), channels % 2 == 0 ? picture.samples[first + channels - 1] : 255},
                  "<u1");
}

std::string riff_chunk(const std::string& type, const std::string& body) {
  return type + integers("<u4", body.size()) + body + std::string(body.size() % 2, '\0');
}

}  // namespace

std::string exif(int orientation, char byte_order) { return tiff_with({{274, orientation}}, "", byte_order); }

std::string with_png_chunk(std::string file, const std::string& type, const std::string& body, bool at_end) {
  const std::string summed = type + body;
  const uLong checksum = crc32(0, reinterpret_cast<const Bytef*>(summed.data()), summed.size());
  return file.insert(at_end ? file.size() - 12 : 33, integers(">u4", body.size()) + summed + integers(">u4", checksum));
}

std::string with_jpeg_marker(std::string file, const std::string& body) {
  return file.insert(2, "\xff\xe1" + integers(">u2", body.size() + 2) + body);
}

std::string png(const Picture& picture) {
  constexpr int kTypes[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGBA};
  std::string file;
  png_structp writer = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(writer);
  const auto append = [](png_structp self, png_bytep bytes, size_t count) {
    static_cast<std::string*>(png_get_io_ptr(self))->append(bytes, bytes + count);
  };
  png_set_write_fn(writer, &file, append, [](png_structp) {});
  png_set_IHDR(writer, info, picture.width, picture.height, picture.bits, kTypes[picture.channels() - 1],
               picture.interlaced ? PNG_INTERLACE_ADAM7 : PNG_INTERLACE_NONE, 0, 0);
  std::string bytes = big_endian_samples(picture);
  std::vector<png_bytep> rows(picture.height);
  for (size_t y = 0; y < rows.size(); ++y)
    rows[y] = reinterpret_cast<png_bytep>(&bytes[y * bytes.size() / rows.size()]);
  png_set_rows(writer, info, rows.data());
  png_write_png(writer, info, PNG_TRANSFORM_PACKING, nullptr);
  png_destroy_write_struct(&writer, &info);
  return picture.orientation == 0 ? file : with_png_chunk(file, "eXIf", exif(picture.orientation));
}

std::string jpeg(const Picture& picture) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct encoder{.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&encoder);
  unsigned char* memory = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&encoder, &memory, &size);
  encoder.image_height = picture.height;
  encoder.image_width = picture.width;
  encoder.input_components = picture.channels();
  encoder.in_color_space = picture.cmyk ? JCS_CMYK : picture.channels() == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&encoder);
  jpeg_set_quality(&encoder, 100, TRUE);
  if (picture.interlaced) jpeg_simple_progression(&encoder);
  jpeg_start_compress(&encoder, TRUE);
  std::vector<unsigned char> bytes;
  for (const double sample : picture.samples) bytes.push_back(picture.cmyk ? 255 - sample : sample);
  for (int y = 0; y < picture.height; ++y) {
    unsigned char* row = &bytes[y * bytes.size() / picture.height];
    jpeg_write_scanlines(&encoder, &row, 1);
  }
  jpeg_finish_compress(&encoder);
  jpeg_destroy_compress(&encoder);
  const std::string file(memory, memory + size);
  std::free(memory);
  if (picture.orientation == 0) return file;
  return with_jpeg_marker(file, std::string("Exif\0\0", 6) + exif(picture.orientation, '>'));
}

std::string png(int height, int width, const Numbers& pixels) { return png({height, width, pixels}); }
std::string jpeg(int height, int width, const Numbers& pixels) { return jpeg({height, width, pixels}); }

std::string pnm(const Picture& picture) {
  return plait::text(picture.channels() == 1 ? "P5" : "P6", "\n# A comment\n", picture.width, ' ', picture.height, '\n',
                     (1 << picture.bits) - 1, '\n', big_endian_samples(picture));
}

std::string tiff(const Picture& picture) {
  const std::string data = big_endian_samples(picture);
  const int channels = picture.channels();
  const int photometric = picture.cmyk ? 5 : channels >= 3 ? 2 : 1;
  std::map<int, int> tags{{256, picture.width},
                          {257, picture.height},
                          {258, picture.bits},
                          {262, photometric},
                          {273, 8},
                          {277, channels},
                          {279, static_cast<int>(data.size())}};
  if (picture.orientation != 0) tags[274] = picture.orientation;
  if (channels % 2 == 0 && !picture.cmyk) tags[338] = 2;  // Alpha that is not premultiplied.
  if (picture.bits == 32) tags[339] = 3;
  return tiff_with(tags, data, '>');
}

std::string webp(const Picture& picture) {
  std::string pixels;
  for (int i = 0; i < picture.height * picture.width; ++i) pixels += bgra(picture, i);
  uint8_t* memory = nullptr;
  const size_t size = WebPEncodeLosslessBGRA(reinterpret_cast<const uint8_t*>(pixels.data()), picture.width,
                                             picture.height, 4 * picture.width, &memory);
  const std::string file(memory, memory + size);
  WebPFree(memory);
  if (picture.orientation == 0) return file;
  const auto three_bytes = [](int number) { return integers("<u4", number).substr(0, 3); };
  const std::string features = integers("<u4", 8) + three_bytes(picture.width - 1) + three_bytes(picture.height - 1);
  return riff_chunk(
      "RIFF", "WEBP" + riff_chunk("VP8X", features) + file.substr(12) + riff_chunk("EXIF", exif(picture.orientation)));
}

std::string bmp(const Picture& picture) {
  const int pixel_size = picture.channels() == 4 ? 4 : 3;
  std::string data;
  for (int y = picture.height - 1; y >= 0; --y) {
    for (int x = 0; x < picture.width; ++x) data += bgra(picture, y * picture.width + x).substr(0, pixel_size);
    data.resize((data.size() + 3) / 4 * 4);
  }
  return "BM" + integers("<u4", 54 + data.size(), 0, 54, 40, picture.width, picture.height) +
         integers("<u2", 1, 8 * pixel_size) + integers("<u4", 0, data.size(), 0, 0, 0, 0) + data;
}

std::string gif(const Picture& picture, int margin) {
  // With a palette of 128 greys each code is one byte, as long as the code table is cleared before it grows.
  std::string file =
      "GIF89a" + integers("<u2", picture.width + margin, picture.height + margin) + integers("<u1", 0xf6, 0, 0);
  for (int grey = 0; grey < 256; grey += 2) file += integers("<u1", grey, grey, grey);
  file += "," + integers("<u2", margin, margin, picture.width, picture.height) + integers("<u1", 0, 7);
  for (const double grey : picture.samples) file += integers("<u1", 2, 0x80, grey / 2);
  return file + integers("<u1", 1, 0x81, 0) + ";";
}

}  // namespace samples
