#include "plait/frontends/data/csv_output.h"

#include <gtest/gtest.h>

namespace plait {
namespace {

TEST(CsvOutput, WordsStayTextAndNumbersStayNumbers) {
  std::string line;
  for (const char* word : {"cat", "-1", "+1", "=1+1", "@A1", "-x", " =A1", "a,b", "a;=A1", "say \"hi\"", ""}) {
    line += csv_field(word) + ",";
  }
  EXPECT_EQ(line, "cat,-1,+1,'=1+1,'@A1,'-x,\"' =A1\",\"a,b\",\"a;=A1\",\"say \"\"hi\"\"\",\"\",");
}

}  // namespace
}  // namespace plait
