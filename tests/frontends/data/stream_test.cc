#include "plait/frontends/data/stream.h"

#include <algorithm>

#include "plait/models/experiment/split.h"
#include "plait/ops/layout/layout.h"
#include "tests/frontends/data/fixture.h"

namespace plait {
namespace {

class LargeData : public DataTest {
 protected:
  static constexpr int64_t kRows = 40'000;

  /// Row i holds i and -i, and has the class i % 3.
  LargeData() {
    const Tensor x({kRows, 2}, DType::float64);
    const Tensor y({kRows}, DType::int64);
    for (int64_t row = 0; row < kRows; ++row) {
      x.set(2 * row, static_cast<double>(row));
      x.set(2 * row + 1, static_cast<double>(-row));
      y.set(row, static_cast<double>(row % 3));
    }
    write_npy(path("x.npy"), x);
    write_npy(path("y.npy"), y);
  }

  DataOptions mapping() const { return {.labels = path("y.npy"), .map_files = true, .large_file_bytes = 0}; }

  static std::vector<Batch> batches_of(const Schema& schema, const std::string& path, const DataOptions& options = {}) {
    std::vector<Batch> batches;
    stream_dataset_for(schema, path, options, {}, [&](Batch batch) {
      if (!batch.rows.empty()) batches.push_back(std::move(batch));
    });
    return batches;
  }
};

TEST_F(LargeData, RowsAreHeldOutOfAViewAndKeepTheirLabels) {
  const Dataset all = read_dataset(path("x.npy"), mapping());
  const Dataset first = hold_out(all, 0.5, 1);
  const Dataset second = hold_out(first, 0.1, 2);
  ASSERT_TRUE(second.train.mapped);
  EXPECT_EQ(first.test.rows(), all.train.max_held_rows());
  EXPECT_EQ(second.train.precision(), DType::float32);
  std::vector<int> seen(kRows);
  for (const Examples& part : {first.test, second.test, second.train}) {
    for (int64_t row = 0; row < part.rows(); ++row) {
      const auto number = static_cast<int64_t>(part.x.at(2 * row));
      ++seen.at(number);
      ASSERT_EQ(part.y.at(row), number % 3);
    }
  }
  EXPECT_EQ(std::ranges::count(seen, 1), kRows);
  EXPECT_EQ(all.train.x, read_array(path("x.npy")));
  EXPECT_TRUE(first.held_out.applies_to(read_dataset(path("x.npy")).train));
}

TEST_F(LargeData, ItsPreparationMovesIntoTheGraph) {
  const Split raw{.train = read_dataset(path("x.npy"), mapping()).train, .uses_input = true};
  const Split doubled = raw.prepared([](const Value& x) { return concat({x, x}, 1); }, {});
  EXPECT_EQ(doubled.train.x.bytes(), raw.train.x.bytes());
  EXPECT_EQ(doubled.input().shape().count(), 4);
  EXPECT_EQ(numbers_of(doubled.sample(2, {}).slice(1, 2)), (Numbers{20'000, -20'000, 20'000, -20'000}));
}

TEST_F(LargeData, AnArrayAndATableStreamInBatches) {
  const Schema schema = schema_of(table("a,b\n1,5\n2,7\n"));
  std::string contents = "a,b\n";
  for (int64_t row = 0; row < kRows; ++row) contents += text(row, ",", -row, "\n");
  for (const std::string& source : {path("x.npy"), file("x.csv", contents)}) {
    const std::vector<Batch> batches = batches_of(schema, source, mapping());
    ASSERT_GT(batches.size(), 1);
    const int64_t first_place = source.ends_with("csv") ? 2 : 1;
    int64_t next = 0;
    for (const Batch& batch : batches) {
      EXPECT_EQ(batch.x.at(0), next);
      EXPECT_EQ(batch.rows[0].place, text(next + first_place));
      next += batch.x.rows();
    }
    EXPECT_EQ(next, kRows);
  }
}

TEST_F(LargeData, PicturesStreamWithTheirPaths) {
  const std::string picture = file("pictures/b.png", samples::png(2, 2, counting(4)));
  const std::vector<Batch> batches = batches_of(schema_of(read_dataset(picture)), path("pictures"));
  EXPECT_EQ(batches.at(0).places_are, "file");
  EXPECT_EQ(batches[0].rows.at(0).place, picture);
  EXPECT_EQ(batches[0].x, read_dataset(picture).train.x);
}

}  // namespace
}  // namespace plait
