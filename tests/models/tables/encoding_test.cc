#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "plait/models/dataset.h"
#include "plait/models/table.h"

namespace plait {
namespace {

using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;
using Floats = std::vector<float>;

Floats encoded(const TableEncoding& encoding, const Floats& row) {
  const Tensor result = evaluate(encoding.prepare, Tensor::of<float>({1, std::ssize(row)}, row));
  return {result.span<float>().begin(), result.span<float>().end()};
}

const TableColumn kLetters{"letter", ColumnKind::category, {"a", "b", "c", "d"}};

TEST(TableEncoding, FillsAndFlagsGapsAndDropsWhatIsConstant) {
  const TableEncoding encoding = fit_encoding({}, Tensor::of<float>({3, 3}, {1, 5, 0, NAN, 5, 0, 3, 5, 6}));
  EXPECT_THAT(encoded(encoding, {3, 99, 2}), ElementsAre(1, 0, 0));
  EXPECT_THAT(encoded(encoding, {NAN, NAN, NAN}), Pointwise(FloatNear(1e-6F), Floats{0, -std::sqrt(0.5F), 1}));
}

TEST(TableEncoding, RobustScalingIgnoresOutliersAndClipsThem) {
  const TableEncoding encoding = fit_encoding({}, Tensor::of<float>({5, 1}, {0, 1, 2, 3, 1e9}), {.robust = true});
  EXPECT_NEAR(encoded(encoding, {10})[0], 4 * 0.6, 1e-6);
  EXPECT_NEAR(encoded(encoding, {-3e38F})[0], -3, 1e-6);
}

TEST(TableEncoding, OnlyTheCategoriesOfItsRowsCount) {
  const TableEncoding encoding = fit_encoding({kLetters}, Tensor::of<float>({4, 1}, {0, NAN, 2, 2}));
  EXPECT_THAT(encoded(encoding, {2}), ElementsAre(1, 0, 0));
  EXPECT_THAT(encoded(encoding, {NAN}), ElementsAre(0, 0, 1));
  for (const float unseen : {1.0F, -1.0F}) EXPECT_THAT(encoded(encoding, {unseen}), ElementsAre(0, 0, 0));
}

TEST(TableEncoding, ManyCategoriesTakeOneIdAndRareOnesShareIt) {
  const Tensor rows = Tensor::of<float>({6, 1}, {3, 1, 1, 3, 1, 0});
  const TableEncoding encoding = fit_encoding({kLetters}, rows, {.embeds = true, .max_one_hot = 2});
  EXPECT_THAT(encoding.id_counts, ElementsAre(3));
  EXPECT_THAT(encoded(encoding, {1}), ElementsAre(1));
  EXPECT_THAT(encoded(encoding, {3}), ElementsAre(2));
  for (const float other : {0.0F, 2.0F, -1.0F, 7.0F, NAN}) EXPECT_THAT(encoded(encoding, {other}), ElementsAre(0));
  EXPECT_EQ(encoding.embed(input_of({1})).shape().count(), 8);
  EXPECT_EQ(fit_encoding({kLetters}, rows, {.max_one_hot = 2}).indicators, 2);
}

TEST(TableEncoding, MidnightLiesBesideTheEndOfTheDay) {
  const TableEncoding encoding = fit_encoding({{"at", ColumnKind::time}}, Tensor::of<float>({2, 1}, {0, 24}));
  EXPECT_THAT(encoded(encoding, {0}), Pointwise(FloatNear(1e-6F), Floats{-1, 0, 1}));
  EXPECT_THAT(encoded(encoding, {24}), Pointwise(FloatNear(1e-6F), Floats{1, 0, 1}));
}

TEST(TableEncoding, ATestPartLeavesNoCategoryInTheSchema) {
  const Tensor x = Tensor::of<float>({4, 1}, {0, 1, 2, 3});
  const Dataset data = with_test_part({.form = Form::table, .train = {x}, .table = {kLetters}}, 1);
  std::vector<std::string> kept = kLetters.categories;
  kept.erase(kept.begin() + data.held_out.test_rows().at(0));
  EXPECT_EQ(data.table[0].categories, kept);
  EXPECT_EQ(data.train.x, x.slice(0, 3));
  EXPECT_EQ(data.test.x.item(), kUnseenCategory);

  const Model model(input_of({1}).graph());
  set_schema(model, schema_of(data));
  EXPECT_EQ(schema_of(model).table, data.table);
}

}  // namespace
}  // namespace plait
