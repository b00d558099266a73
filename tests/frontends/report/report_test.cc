#include "plait/frontends/report/report.h"

#include <gmock/gmock.h>

#include <cmath>

#include "plait/frontends/report/charts.h"
#include "plait/frontends/report/markup.h"
#include "plait/graph/base/error.h"

namespace plait::report {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kMarkup = "<b id='x'>&\"";
constexpr const char* kMarkupAsText = "&#60;b id=&#39;x&#39;&#62;&#38;&#34;";

TEST(Escape, KeepsTextAndEscapesWhatXmlForbids) {
  EXPECT_EQ(escape(kMarkup), kMarkupAsText);
  EXPECT_EQ(escape("größe 猫 🐈"), "größe 猫 🐈");
  EXPECT_EQ(escape("a\x01z"), "a\\x01z");
  EXPECT_EQ(escape("caf\xe9<"), "caf\\xe9&#60;");
  EXPECT_EQ(escape("\xc0\xbc"), "\\xc0\\xbc");
  EXPECT_EQ(escape("\xed\xa0\x80"), "\\xed\\xa0\\x80");
}

TEST(DataUrl, IsBase64) {
  EXPECT_EQ(data_url("a/b", "f"), "data:a/b;base64,Zg==");
  EXPECT_EQ(data_url("a/b", "fo"), "data:a/b;base64,Zm8=");
  EXPECT_EQ(data_url("a/b", "foo\xff\xfe\xfd"), "data:a/b;base64,Zm9v//79");
}

TEST(Plot, HasRoundTicksAndItsLabels) {
  const std::string svg = to_svg(Plot{"epoch", "loss", {{"train", {1, 2, 3}, {0.9, 0.5, 0.3}}}});
  EXPECT_THAT(svg, AllOf(HasSubstr(">epoch<"), HasSubstr(">loss<"), HasSubstr(">train<"), HasSubstr(">0.6<")));
  EXPECT_THAT(svg, AllOf(HasSubstr(">2<"), Not(HasSubstr(">1.5<"))));
}

TEST(Plot, TakesLogarithmsOfAWideRange) {
  EXPECT_THAT(to_svg(Plot{"", "loss", {{"", {1, 2}, {100, 0.01}}}}), AllOf(HasSubstr("log scale"), HasSubstr(">0.1<")));
}

TEST(Plot, DrawsAnyNumbers) {
  const std::vector<std::vector<double>> cases = {
      {}, {0}, {5, 5}, {1, 1 + 1e-15}, {NAN, INFINITY, 1}, {-1e308, 1e308}, {1e-320, 1e200}, {1e-320, 2e-320}};
  for (const std::vector<double>& values : cases) {
    for (const bool equal_axes : {false, true}) {
      EXPECT_THAT(to_svg(Plot{"", "", {{"", values, values}}, equal_axes}),
                  AllOf(Not(HasSubstr("nan")), Not(HasSubstr("inf"))));
    }
  }
  EXPECT_THROW(to_svg(Plot{"", "", {{"", {1, 2}, {1}}}}), Error);
}

TEST(Plot, StaysSmallForALongRun) {
  const std::vector<double> values(200'000, 1);
  EXPECT_LT(to_svg(Plot{"", "", {{"", values, values}}}).size(), 100'000);
}

TEST(Confusion, ShowsCountsAndKeepsNamesAsText) {
  const std::string svg = to_svg(Confusion{{kMarkup, "dog"}, Tensor::of<int64_t>({2, 2}, {17, 3, 0, 0})});
  EXPECT_THAT(svg, AllOf(HasSubstr(">17<"), HasSubstr(">3<"), HasSubstr(kMarkupAsText), Not(HasSubstr("<b "))));
  EXPECT_THROW(to_svg(Confusion{{"cat"}, Tensor({2, 2}, DType::int64)}), Error);
}

TEST(Confusion, StaysSmallForManyClasses) {
  EXPECT_LT(to_svg(Confusion{std::vector<std::string>(500), Tensor({500, 500}, DType::int64)}).size(), 100'000);
}

TEST(Page, KeepsAllTextAsText) {
  const std::string html =
      to_html({.title = kMarkup,
               .summary = kMarkup,
               .command = kMarkup,
               .headlines = {{kMarkup, kMarkup}},
               .sweep = {{kMarkup}, {{kMarkup}}, 0},
               .drawings = {draw({kMarkup, kMarkup, Heatmap{Tensor({2, 2})}})},
               .figures = {{kMarkup, kMarkup}},
               .settings = {{kMarkup, kMarkup}},
               .data = {kMarkup},
               .alerts = {kMarkup},
               .listings = {{kMarkup, kMarkup, {kMarkup}, {{kMarkup}}, {1}, Tensor({1, 2, 2, 1})}}});
  EXPECT_THAT(html, AllOf(HasSubstr(kMarkupAsText), Not(HasSubstr("<b id"))));
}

TEST(Page, HoldsItsPicturesAndOmitsEmptyParts) {
  const Drawing filters = draw({"filters", "What it learned", Mosaic{Tensor({1, 2, 2, 1})}});
  EXPECT_EQ(filters.file_name, "filters.png");
  const std::string html = to_html({.drawings = {filters}});
  EXPECT_THAT(html, AllOf(HasSubstr(data_url("image/png", filters.bytes)), HasSubstr("What it learned")));
  EXPECT_THAT(html, AllOf(Not(HasSubstr("Sweep")), Not(HasSubstr("http:")), Not(HasSubstr("https:"))));
}

TEST(Plot, ShowsSmallDifferencesOnALargeOffset) {
  EXPECT_THAT(to_svg(Plot{"", "", {{"", {1, 2}, {1.7e9, 1.7e9 + 50}}}}), HasSubstr(">1700000020<"));
}

TEST(Page, NamesItsDrawingsButNoOtherFile) {
  const Page page{
      .title = "<img alt='own.png'>",
      .drawings = {{.file_name = "a.png"}, {.file_name = "../b.png"}, {.file_name = "c.csv"}, {.file_name = "d.svg"}}};
  EXPECT_THAT(drawing_files(to_html(page)), testing::ElementsAre("a.png", "d.svg"));
}

}  // namespace
}  // namespace plait::report
