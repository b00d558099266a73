#include <map>

#include "tests/frontends/data/fixture.h"

namespace plait {
namespace {

using samples::mat_array;

class DamagedFiles : public DataTest {
 protected:
  std::string written_mat(mat_ft version, matio_compression compression) const {
    samples::write_mat(path("made.mat"), {mat_array("x", {5, 8}, counting(40))}, version, compression);
    return samples::read(path("made.mat"));
  }

  std::string written_npz() const {
    samples::write_npz(path("made.npz"), {{"x", samples::npy("<f8", {5, 8}, counting(40))}});
    return samples::read(path("made.npz"));
  }
};

TEST_F(DamagedFiles, AFileCutOffAnywhereIsRefused) {
  const std::map<std::string, std::string> files{{"a.idx", samples::idx({5, 8}, counting(40))},
                                                 {"a.idx.gz", samples::gzipped(samples::idx({5, 8}, counting(40)))},
                                                 {"a.csv.gz", samples::gzipped("a,b\n1,2\n3,4\n")},
                                                 {"norb.mat", samples::norb({5, 8}, counting(40), "<u1")},
                                                 {"a.npy", samples::npy("<f4", {5, 8}, counting(40))},
                                                 {"a.npz", written_npz()},
                                                 {"v4.mat", samples::mat4("x", {5, 8}, counting(40), '<')},
                                                 {"v5.mat", written_mat(MAT_FT_MAT5, MAT_COMPRESSION_NONE)},
                                                 {"v7.mat", written_mat(MAT_FT_MAT5, MAT_COMPRESSION_ZLIB)},
                                                 {"v73.mat", written_mat(MAT_FT_MAT73, MAT_COMPRESSION_NONE)}};
  for (const auto& [name, contents] : files) {
    EXPECT_EQ(refusal(file(name, contents)), "no error");
    for (size_t size = 0; size < contents.size(); size += 1 + contents.size() / (name == "v73.mat" ? 15 : 400)) {
      ASSERT_THAT(refusal(file(name, contents.substr(0, size))), HasSubstr(name)) << "cut to " << size;
    }
  }
}

TEST_F(DamagedFiles, AlteredCompressedDataIsRefusedOrUnchanged) {
  const std::map<std::string, std::string> files{{"a.idx.gz", samples::gzipped(samples::idx({5, 8}, counting(40)))},
                                                 {"a.npz", written_npz()},
                                                 {"a.mat", written_mat(MAT_FT_MAT5, MAT_COMPRESSION_ZLIB)}};
  for (const auto& [name, contents] : files) {
    const Tensor expected = read_array(file(name, contents));
    // A MAT file starts with free text, which can be anything.
    for (size_t at = name == "a.mat" ? 124 : 0; at < contents.size(); ++at) {
      std::string altered = contents;
      altered[at] ^= 0x10;
      const std::string altered_file = file(name, altered);
      error_of([&] { EXPECT_EQ(read_array(altered_file), expected) << altered_file << " at " << at; });
    }
  }
}

TEST_F(DamagedFiles, AHeaderThatPromisesTooMuchIsRefusedBeforeAllocating) {
  const Dims huge{1'000'000, 1'000'000};
  const std::string idx = samples::idx(huge, {1});
  samples::write_npz(path("a.npz"), {{"x", samples::npy("<f4", huge, {1})}});
  for (const std::string& name :
       {file("a.idx", idx), file("a.idx.gz", samples::gzipped(idx)), file("norb.mat", samples::norb(huge, {1}, "<u1")),
        file("a.npy", samples::npy("<f4", huge, {1})), path("a.npz"),
        file("v4.mat", samples::mat4("x", huge, {1}, '<')), file("v5.mat", samples::mat5("x", huge, {1}, '>'))}) {
    EXPECT_THAT(refusal(name), HasSubstr("the header promises"));
  }
  EXPECT_THAT(refusal(file("a.idx", samples::idx(Dims(4, 4'000'000'000), {}))), HasSubstr("too large"));
  EXPECT_THAT(refusal(file("a.idx", samples::idx(Dims(17, 1), {1}))), HasSubstr("17 axes"));
  EXPECT_THAT(refusal(file("a.idx", samples::idx({2}, {1, 2, 3}))), HasSubstr("holds more than"));

  std::string picture = samples::jpeg(1, 1, {0});
  picture.replace(picture.find("\xff\xc0") + 5, 4, "\xf0\x00\xf0\x00", 4);
  EXPECT_THAT(refusal(file("a.jpg", picture)), HasSubstr("over the limit"));
}

TEST_F(DamagedFiles, ACompressionBombIsRefused) {
  constexpr int64_t kPiece = 1 << 20;
  constexpr int64_t kPieces = 100;
  std::string idx = samples::gzipped(samples::idx({kPieces, kPiece}, {}));
  const std::string zeros = samples::gzipped(std::string(kPiece, '\0'));
  for (int piece = 0; piece < kPieces; ++piece) idx += zeros;
  EXPECT_THAT(refusal(file("a.idx.gz", idx)), HasSubstr("over the limit of 32 MiB"));
}

TEST_F(DamagedFiles, DeeplyNestedStructsAreRefused) {
  matvar_t* nest = mat_array("x", {1, 1}, {1});
  for (int depth = 0; depth < 40; ++depth) nest = samples::mat_struct("s", {nest});
  samples::write_mat(path("a.mat"), {nest});
  EXPECT_THAT(refusal(path("a.mat")), HasSubstr("nested more than 32 deep"));
}

TEST_F(DamagedFiles, MessagesHoldNoControlCharacters) {
  EXPECT_THAT(table_refusal("a,label\n1,x\n\"\x1b[2J\n\",y\n2,x\n"), HasSubstr("'\\x1b[2J\\x0a'"));
}

}  // namespace
}  // namespace plait
