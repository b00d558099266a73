#include "tests/frontends/data/fixture.h"

namespace plait {
namespace {

class Scaling : public DataTest {
 protected:
  std::string array(const std::string& type, const Dims& dims, const Numbers& numbers) const {
    return file("x.npy", samples::npy(type, dims, numbers));
  }

  /// Two 2x2 images that are black but for the last pixel.
  std::string images(const std::string& type, double last) const {
    return array(type, {2, 2, 2}, {0, 0, 0, 0, 0, 0, 0, last});
  }

  std::string grey_picture(double shade) const { return file("grey.png", samples::png(2, 2, Numbers(4, shade))); }

  /// The number that a model's input gets for the last element.
  static double last_fed(const Dataset& data) { return data.scored().x.to_real().at(data.scored().x.size() - 1); }

  const Schema of_bytes_ = schema_of(read_dataset(images("|u1", 255)));
  const Schema of_fractions_ = schema_of(read_dataset(images("<f4", 0.5)));
};

TEST_F(Scaling, TheSameNumbersGiveTheSameExamplesInAnyType) {
  for (const Dims& dims : {Dims{32, 16}, Dims{8, 64}, Dims{8, 8, 8}}) {
    for (const int64_t modulus : {2, 17, 256}) {
      const Dataset first = read_dataset(array("|u1", dims, counting(512, modulus)));
      for (const std::string type : {"|u1", "<i8", "<i2", "<f4", "<f8"}) {
        SCOPED_TRACE(text(to_string(dims), " below ", modulus, " as ", type));
        const std::string same = array(type, dims, counting(512, modulus));
        EXPECT_EQ(read_dataset(same).train.x, first.train.x);
        EXPECT_EQ(read_dataset_for(schema_of(first), same).train.x, first.train.x);
      }
    }
  }
}

TEST_F(Scaling, TrainingImagesShowWhichNumberIsWhite) {
  EXPECT_FLOAT_EQ(last_fed(read_dataset(images("|u1", 1))), 1);
  EXPECT_FLOAT_EQ(last_fed(read_dataset(images("<f8", 204))), 0.8F);
  EXPECT_FLOAT_EQ(last_fed(read_dataset(images("<u2", 52428))), 0.8F);
  EXPECT_FLOAT_EQ(last_fed(read_dataset(images("<u2", 819), {.pixel_max = 4095})), 0.2F);
  EXPECT_FLOAT_EQ(last_fed(read_dataset(images("<f4", -3))), -3);
}

TEST_F(Scaling, AStatedWhiteMustFitTheTrainingImages) {
  EXPECT_THAT(refusal(images("<u2", 4000), {.pixel_max = 255}), HasSubstr("cannot be 255"));
  const Dataset unscaled = read_dataset(images("<f4", 204), {.pixel_max = 1});
  EXPECT_EQ(last_fed(unscaled), 204);
  EXPECT_EQ(read_dataset_for(schema_of(unscaled), path("x.npy")).train.x, unscaled.train.x);
}

TEST_F(Scaling, BytesThatAreNoImagesMeanTheirValues) {
  const Dataset data = read_dataset(array("|u1", {2, 3}, {0, 1, 2, 3, 4, 200}));
  EXPECT_EQ(data.form, Form::array);
  EXPECT_EQ(last_fed(data), 200);
  EXPECT_THAT(refusal(path("x.npy"), {.pixel_max = 255}), HasSubstr("is for images"));
}

TEST_F(Scaling, LaterDataGetsTheTrainingDatasScale) {
  EXPECT_FLOAT_EQ(last_fed(read_dataset_for(of_bytes_, images("<i8", 1))), 1 / 255.F);
  EXPECT_FLOAT_EQ(last_fed(read_dataset_for(of_fractions_, grey_picture(204))), 0.8F);
  const std::string dark = file("dark.npy", samples::npy("|u1", {1, 2, 2}, {0, 0, 0, 1}));
  EXPECT_FLOAT_EQ(last_fed(read_dataset(images("|u1", 255), {.test_data = dark})), 1 / 255.F);
}

TEST_F(Scaling, PixelsOnAnotherScaleAreRefusedUntilItIsStated) {
  EXPECT_THAT(error_of([&] { read_dataset_for(of_fractions_, images("<f4", 204)); }),
              HasSubstr("from 0 to 204, but the model was trained on pixels from 0 to 1;"));
  EXPECT_FLOAT_EQ(last_fed(read_dataset_for(of_fractions_, images("<f4", 204), {.pixel_max = 255})), 0.8F);
  EXPECT_THAT(error_of([&] { read_dataset_for(of_bytes_, images("<f4", 0.8)); }), HasSubstr("`pixel_max`"));
  EXPECT_FLOAT_EQ(last_fed(read_dataset_for(of_bytes_, images("<f4", 0.8), {.pixel_max = 1})), 0.8F);
}

TEST_F(Scaling, AFewDarkImagesAreTakenButManyAreRefused) {
  const Schema deep = schema_of(read_dataset(images("<u2", 60000)));
  const Dataset dark = read_dataset_for(deep, images("<u2", 200));
  EXPECT_FLOAT_EQ(last_fed(dark), 200 / 65535.F);
  EXPECT_THAT(assumptions_of(dark), HasSubstr("taken to be on that scale"));
  EXPECT_THAT(error_of([&] { read_dataset_for(deep, images("|u1", 200)); }), HasSubstr("`pixel_max`"));
  const std::string many = array("<u2", {8, 2, 2}, Numbers(32, 200));
  EXPECT_THAT(error_of([&] { read_dataset_for(deep, many); }), HasSubstr("`pixel_max`"));
  EXPECT_FLOAT_EQ(last_fed(read_dataset_for(deep, many, {.pixel_max = 65535})), 200 / 65535.F);
}

TEST_F(Scaling, AWhiteThatTrainingCouldNotTellIsNotGuessedForPictures) {
  const Dataset data = read_dataset(images("<u2", 3276));
  EXPECT_THAT(notes_of(data), HasSubstr("do not show which is white"));
  EXPECT_THAT(error_of([&] { read_dataset_for(schema_of(data), grey_picture(204)); }), HasSubstr("`pixel_range"));
  EXPECT_FLOAT_EQ(last_fed(read_dataset_for(schema_of(data), grey_picture(204), {.pixel_range = PixelRange{0, 4095}})),
                  3276);
}

TEST_F(Scaling, AModelOfWhitenedImagesTakesPicturesOnlyWithARange) {
  const Schema whitened = schema_of(read_dataset(images("<f4", -3)));
  EXPECT_THAT(error_of([&] { read_dataset_for(whitened, grey_picture(204)); }), HasSubstr("`pixel_range"));
  EXPECT_FLOAT_EQ(last_fed(read_dataset_for(whitened, grey_picture(204), {.pixel_range = PixelRange{-1, 1}})), 0.6F);
  EXPECT_THAT(error_of([&] { read_dataset_for(whitened, images("|u1", 204)); }), HasSubstr("no larger than 3"));
}

TEST_F(Scaling, AnImportedModelsPixelRangeIsStatedAndCanBeSet) {
  Schema schema = imported({1, 2, 2});
  const Dataset assumed = read_dataset_for(schema, grey_picture(204));
  EXPECT_FLOAT_EQ(last_fed(assumed), 0.8F);
  EXPECT_THAT(assumptions_of(assumed), HasSubstr("fed from 0 to 1"));
  EXPECT_EQ(last_fed(read_dataset_for(schema, grey_picture(204), {.pixel_range = PixelRange{0, 255}})), 204);
  EXPECT_THAT(error_of([&] { read_dataset_for(schema, images("<f4", 204)); }), HasSubstr("may be raw pixels"));

  schema.graph_white = 255;
  const Dataset bytes = read_dataset_for(schema, grey_picture(204));
  EXPECT_EQ(last_fed(bytes), 204);
  EXPECT_THAT(assumptions_of(bytes), HasSubstr("fed from 0 to 255"));
  schema.dtype = DType::int64;
  EXPECT_EQ(read_dataset_for(schema, grey_picture(204)).train.x, Tensor::full({1, 1, 2, 2}, 204, DType::uint8));
}

TEST_F(Scaling, AModelWithoutARecordedScaleRefusesOnlyWhatIsAmbiguous) {
  const Schema released{Form::images, {2, 2, 1}};
  EXPECT_FLOAT_EQ(last_fed(read_dataset_for(released, images("|u1", 51))), 0.2F);
  EXPECT_FLOAT_EQ(last_fed(read_dataset_for(released, images("<i8", 204))), 0.8F);
  EXPECT_THAT(error_of([&] { read_dataset_for(released, images("<i8", 16)); }), HasSubstr("counts or dark pixels"));
  EXPECT_EQ(last_fed(read_dataset_for(released, images("<i8", 16), {.pixel_max = 1})), 16);
}

TEST_F(Scaling, ColumnsWithALargeOffsetKeepTheirDigits) {
  const Tensor times = Tensor::of<double>({2, 1}, {1700000004, 1700000005});
  const Dataset data = table("time,label\n1700000004,a\n1700000005,b\n");
  EXPECT_EQ(data.train.x, times);
  EXPECT_EQ(read_dataset(array("<i8", {2, 1}, numbers_of(times))).train.x, times);
  EXPECT_EQ(read_dataset_for(schema_of(data), file("one.csv", "time\n1700000005\n")).train.x, times.slice(1, 2));
  EXPECT_THAT(table_refusal("time,label\n1700000000000000004,a\n1700000000000001005,b\n"), HasSubstr("common part"));
}

}  // namespace
}  // namespace plait
