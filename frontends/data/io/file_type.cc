#include "plait/frontends/data/io/file_type.h"

#include <algorithm>
#include <sstream>

#include "plait/frontends/data/io/byte_order.h"
#include "plait/graph/base/error.h"

namespace plait::reading {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kWhitespace = " \t\r\n";
constexpr std::string_view kDecimalDigits = "0123456789";

/// A kind of file that plait does not read, and the bytes by which it is known.
struct ForeignFormat {
  size_t offset;
  std::string_view magic;
  std::string_view name;
  std::string_view advice;
};

constexpr std::string_view kFromHeic = "convert it with: heif-convert FILE picture.png";
constexpr std::string_view kFromPillow = "convert it in Python with PIL.Image.open(FILE).save('picture.png')";
constexpr std::string_view kFromWorkbook =
    "save it as CSV, in the spreadsheet program or in Python with pandas.read_excel(FILE).to_csv('data.csv', "
    "index=False)";
constexpr std::string_view kFromPickle =
    "if you trust it, load it in Python with pickle.load(open(FILE, 'rb'), encoding='latin1') and save its arrays "
    "with numpy.savez('data.npz', x=x, y=y)";
constexpr std::string_view kFromR = "load it in R, and save the table with write.csv(x, 'data.csv', row.names = FALSE)";

constexpr ForeignFormat kForeignPictures[] = {
    {4, "ftypheic", "a HEIC picture", kFromHeic},
    {4, "ftypheix", "a HEIC picture", kFromHeic},
    {4, "ftypmif1", "a HEIF picture", kFromHeic},
    {4, "ftypavif", "an AVIF picture", kFromHeic},
    {0, "\xff\x0a", "a JPEG XL picture", "convert it with: djxl FILE picture.png"},
    {0, "\0\0\0\x0cJXL "sv, "a JPEG XL picture", "convert it with: djxl FILE picture.png"},
    {0, "\0\0\0\x0cjP  "sv, "a JPEG 2000 picture", kFromPillow},
    {0, "\xff\x4f\xff\x51", "a JPEG 2000 picture", kFromPillow},
    {0, "8BPS\0"sv, "a Photoshop picture", kFromPillow},
    {128, "DICM\2\0"sv, "a DICOM picture",
     "convert it in Python with numpy.save('picture.npy', pydicom.dcmread(FILE).pixel_array)"},
};

constexpr ForeignFormat kForeignFiles[] = {
    {0, "\x0a\x05plait", "a model or a checkpoint that plait wrote", "give the examples here instead"},
    {0, "PAR1\x15", "a Parquet file",
     "convert it in Python with pandas.read_parquet(FILE).to_csv('data.csv', index=False)"},
    {0, "ARROW1\0"sv, "an Arrow or Feather file",
     "convert it in Python with pandas.read_feather(FILE).to_csv('data.csv', index=False)"},
    {0, "SQLite format 3\0"sv, "an SQLite database",
     "export a table with: sqlite3 -header -csv FILE 'select * from TABLE' > data.csv"},
    {0, "\xd0\xcf\x11\xe0", "an Excel workbook or another Office document", kFromWorkbook},
    {0, "\x80\2", "a Python pickle", kFromPickle},
    {0, "\x80\3", "a Python pickle", kFromPickle},
    {0, "\x80\4", "a Python pickle", kFromPickle},
    {0, "\x80\5", "a Python pickle", kFromPickle},
    {0, "X\n\0\0\0"sv, "an R data file", kFromR},
    {0, "RDX2\nX\n", "an R data file", kFromR},
    {0, "RDX3\nX\n", "an R data file", kFromR},
    {257, "ustar\0"sv, "a tar archive", "unpack it with: tar -xf FILE"},
    {257, "ustar  \0"sv, "a tar archive", "unpack it with: tar -xf FILE"},
    {4, "1AY&SY", "a bzip2 file", "unpack it with: bunzip2 -k FILE"},
    {0, "\xfd\x37zXZ", "an xz file", "unpack it with: unxz -k FILE"},
    {0, "\x28\xb5\x2f\xfd", "a Zstandard file", "unpack it with: unzstd FILE"},
    {0, "7z\xbc\xaf", "a 7-Zip archive", "unpack it with: 7z x FILE"},
    {0, "%PDF-", "a PDF document", "export its table as CSV, or its pictures as PNG"},
    {0, "version https://git-lfs", "a Git LFS pointer", "fetch the file that it stands for with: git lfs pull"},
};

[[noreturn]] void refuse_format(std::string_view name, std::string_view advice) {
  fail("this is ", name, ", which plait does not read as data; ", advice);
}

bool starts_like(std::string_view head, const ForeignFormat& format) {
  return head.size() >= format.offset && head.substr(format.offset).starts_with(format.magic);
}

std::string ascii_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  return lower;
}

/// The text from its first character that is neither blank nor in a line of comment.
std::string_view after_comments(std::string_view text, char comment_mark) {
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(kWhitespace), text.size()));
    if (!text.starts_with(comment_mark)) return text;
    text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
  }
}

/// A table may also start with "P1", so the width must follow.
bool starts_like_pnm(std::string_view head) {
  return head.size() > 2 && head[0] == 'P' && head[1] >= '1' && head[1] <= '6' &&
         kWhitespace.find(head[2]) != std::string_view::npos &&
         after_comments(head.substr(2), '#').find_first_of(kDecimalDigits) == 0;
}

/// A table may also start with "BM", so the size of the second header must be small, which no text's bytes are.
bool starts_like_bmp(std::string_view head) {
  return head.starts_with("BM") && head.size() >= 18 && unsigned_at(&head[14], 4, false) <= 124;
}

/// Whether the first line is a label followed by pairs such as "3:0.5", whose positions rise.
bool starts_like_libsvm(std::string_view head) {
  head = after_comments(head, '#');
  std::istringstream line(std::string(head.substr(0, head.find_first_of("#\r\n"))));
  double number = 0;
  if (!(line >> number)) return false;
  int64_t last_position = -1;
  for (std::string pair; line >> pair;) {
    if (pair.starts_with("qid:")) continue;
    std::istringstream parts(pair);
    int64_t position = 0;
    const bool is_pair = parts >> position && parts.get() == ':' && parts >> number && parts.eof();
    if (!is_pair && line.eof() && head.find('\n') == std::string_view::npos) break;  // The head ends within it.
    if (!is_pair || position <= last_position) return false;
    last_position = position;
  }
  return last_position >= 0;
}

void refuse_foreign_text(std::string_view head) {
  const std::string start = ascii_lower_case(after_comments(head, '%').substr(0, 64));
  const auto continues_with = [&](std::string_view first, std::string_view second) {
    return start.starts_with(first) && after_comments(std::string_view(start).substr(1), '%').starts_with(second);
  };
  if (start.starts_with("@relation")) {
    refuse_format("an ARFF file",
                  "convert it in Python with pandas.DataFrame(scipy.io.arff.loadarff(FILE)[0]).apply(lambda c: "
                  "c.str.decode('utf-8') if c.dtype == object else c).to_csv('data.csv', index=False)");
  }
  if (starts_like_libsvm(head)) {
    refuse_format("a LIBSVM file",
                  "convert it in Python with x, y = sklearn.datasets.load_svmlight_file(FILE); "
                  "numpy.savez('data.npz', x=x.toarray(), y=y)");
  }
  if (continues_with("{", "\"") || continues_with("[", "{") || continues_with("[", "[")) {
    refuse_format("a JSON file",
                  "convert it in Python with pandas.read_json(FILE).to_csv('data.csv', index=False), adding "
                  "lines=True to read_json if each line is a record");
  }
  if (start.starts_with("<!doctype html") || start.starts_with("<html")) {
    refuse_format("a web page", "a download may have fetched the page about a file instead of the file");
  }
}

}  // namespace

std::string_view picture_format(std::string_view head) {
  if (head.starts_with("\x89PNG")) return "PNG";
  if (head.starts_with("\xff\xd8\xff")) return "JPEG";
  if (head.starts_with("GIF87a") || head.starts_with("GIF89a")) return "GIF";
  if (head.starts_with("RIFF") && head.size() >= 12 && head.substr(8, 4) == "WEBP") return "WebP";
  for (const std::string_view magic : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (head.starts_with(magic)) return "TIFF";
  }
  if (starts_like_bmp(head)) return "BMP";
  return starts_like_pnm(head) ? "PNM" : "";
}

bool starts_like_picture(std::string_view head) {
  return !picture_format(head).empty() ||
         std::ranges::any_of(kForeignPictures, [&](const ForeignFormat& format) { return starts_like(head, format); });
}

bool named_as_picture(const std::filesystem::path& file) {
  constexpr std::string_view kExtensions[] = {".png",  ".jpg",  ".jpeg", ".jfif", ".bmp",  ".gif",  ".pbm",
                                              ".pgm",  ".ppm",  ".pnm",  ".tif",  ".tiff", ".webp", ".heic",
                                              ".heif", ".avif", ".jxl",  ".jp2",  ".dcm"};
  const std::string name = plain_name(file);
  return std::ranges::any_of(kExtensions, [&](std::string_view extension) { return name.ends_with(extension); });
}

void refuse_foreign_format(std::string_view head) {
  for (const ForeignFormat& format : kForeignPictures) {
    if (starts_like(head, format)) refuse_format(format.name, format.advice);
  }
  for (const ForeignFormat& format : kForeignFiles) {
    if (starts_like(head, format)) refuse_format(format.name, format.advice);
  }
  refuse_foreign_text(head);
}

void refuse_foreign_archive(const std::vector<std::string>& members) {
  for (const std::string& member : members) {
    if (member.starts_with("xl/workbook.")) refuse_format("an Excel workbook", kFromWorkbook);
    if (member == "content.xml") refuse_format("an OpenDocument spreadsheet", kFromWorkbook);
    if (member.ends_with("/data.pkl")) {
      refuse_format("a PyTorch file",
                    "load it in Python with torch.load(FILE), and save its tensors with numpy.savez('data.npz', "
                    "x=x.numpy(), y=y.numpy())");
    }
  }
  fail("this zip archive holds no .npy arrays; unpack it with: unzip FILE");
}

std::string plain_name(const std::filesystem::path& file) {
  std::string name = ascii_lower_case(file.filename().string());
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  return name;
}

}  // namespace plait::reading
