#include "plait/graph/base/printable.h"

#include <gtest/gtest.h>

namespace plait {
namespace {

TEST(Printable, KeepsCharactersAndEscapesControlsAndBrokenBytes) {
  EXPECT_EQ(printable("größe 日本 😀"), "größe 日本 😀");
  EXPECT_EQ(printable("a\n\x1b\x7f"), R"(a\x0a\x1b\x7f)");
  // These are a C1 control, an overlong slash, a surrogate, and a character that is cut off.
  EXPECT_EQ(printable("\xc2\x9b \xc0\xaf \xed\xa0\x80 \xe6\x97"), R"(\xc2\x9b \xc0\xaf \xed\xa0\x80 \xe6\x97)");
}

TEST(Printable, CutsBetweenCharacters) {
  EXPECT_EQ(printable("日本語", 4), "日本...");
  EXPECT_EQ(in_quotes(std::string(101, 'x')), "'" + std::string(100, 'x') + "...'");
}

}  // namespace
}  // namespace plait
