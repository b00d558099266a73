#include <array>

#include "tests/frontends/data/fixture.h"

namespace plait {
namespace {

using namespace std::string_literals;

using FileTypes = DataTest;

TEST_F(FileTypes, AFormatThatIsNotReadIsNamedWithAWayToConvertIt) {
  const std::vector<std::array<std::string, 3>> cases{
      {"PAR1\x15\x04\xff", "Parquet", "read_parquet"},
      {"\x80\4\x95\xff", "pickle", "numpy.savez"},
      {"\xd0\xcf\x11\xe0\xa1", "Excel", "read_excel"},
      {"\0\0\0\030ftypheic"s, "HEIC", "heif-convert"},
      {"\x0a\x05plait\x15\1", "checkpoint", "give the examples"},
      {std::string(257, '\0') + "ustar\0"s, "tar", "tar -xf"},
      {"% Iris\n\n@RELATION iris\n@ATTRIBUTE a NUMERIC\n", "ARFF", "loadarff"},
      {"+1 1:0.5 3:-1e-3\n-1 2:1\n", "LIBSVM", "load_svmlight_file"},
      {"[\n  {\"a\": 1}\n]", "JSON", "read_json"},
      {"<!DOCTYPE html>\n<html>", "web page", "download"}};
  for (const auto& [contents, name, advice] : cases) {
    for (const std::string& stored : {contents, samples::gzipped(contents)}) {
      EXPECT_THAT(refusal(file("data.csv", stored)), testing::AllOf(HasSubstr(name), HasSubstr(advice)));
    }
  }
}

TEST_F(FileTypes, AZipArchiveIsKnownByItsMembers) {
  const auto archive_with = [&](const std::string& member) {
    // This writes the member with ".npy" added, which is then made a part of the wanted name.
    const std::string stem = member.substr(0, member.size() - 4);
    samples::write_npz(path("a.zip"), {{stem, "contents"}});
    std::string bytes = samples::read(path("a.zip"));
    for (size_t at = 0; (at = bytes.find(stem + ".npy")) != std::string::npos;)
      bytes.replace(at, member.size(), member);
    return file("a.zip", bytes);
  };
  EXPECT_THAT(refusal(archive_with("xl/workbook.xml")), HasSubstr("an Excel workbook"));
  EXPECT_THAT(refusal(archive_with("model/data.pkl")), HasSubstr("a PyTorch file"));
  EXPECT_THAT(refusal(archive_with("train.csv")), HasSubstr("unzip"));
}

TEST_F(FileTypes, ATableThatStartsLikeAnotherFormatIsStillATable) {
  for (const char* header : {"BMI,weight_in_kilograms", "P1 P2", "PAR1,PAR2", "[a],[b]", "%,b"}) {
    const char* rows = header[2] == ' ' ? "\n0.5 1.5\n2.5 3.5\n" : "\n0.5,1.5\n2.5,3.5\n";
    EXPECT_EQ(numbers_of(read_array(file("table", text(header, rows)))), (Numbers{0.5, 1.5, 2.5, 3.5})) << header;
  }
}

}  // namespace
}  // namespace plait
