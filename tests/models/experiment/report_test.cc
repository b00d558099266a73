#include "plait/models/steps.h"
#include "plait/ops/ops.h"
#include "tests/models/fixtures.h"

namespace plait::test {
namespace {

/// A recipe of softmax regression that calls `report` with its context, before it returns its model.
Recipe softmax_recipe(const std::function<void(Context&, const Model&, const Split&)>& report) {
  return {.name = "custom", .options = {decay_option(1e-4), iterations_option(5)}, .run = [=](Context& context) {
            const Split data = context.split();
            const Model model = train_softmax(context, data);
            report(context, model, data);
            return data.for_raw_examples(model);
          }};
}

TEST(Reports, RunOnceAfterTheBestModelIsSaved) {
  std::vector<std::string> events;
  const Recipe recipe = softmax_recipe([&](Context& context, const Model& model, const Split& data) {
    report_scores(context, model, data);
    context.report([&events, decay = context.word("decay")] { events.push_back("report " + decay); });
  });
  Session session = test_session();
  Tensor saved;
  session.save_model = [&](const Model& model) {
    events.emplace_back("save");
    saved = model.weights().clone();
  };
  const Result result = run(recipe, small_fashion(), {{"decay", {"1000", "0.001", "2000"}}}, session);
  EXPECT_THAT(events, testing::ElementsAre("save", "report 0.001"));
  EXPECT_EQ(saved, result.model.weights());
}

TEST(Reports, ScoresThatFailDoNotCostTheModel) {
  Dataset data = small_fashion();
  data.test.y = Tensor::full({data.test.rows()}, 99, DType::int64);
  Session session = test_session();
  int saves = 0;
  session.save_model = [&](const Model& /*model*/) { ++saves; };
  EXPECT_THROW(run_named("softmax", data, {{"iterations", {"2"}}}, session), Error);
  EXPECT_EQ(saves, 1);
}

TEST(Reports, DescribeTheWeightsAsTheyWereAtTheCall) {
  const Recipe recipe = softmax_recipe([](Context& context, const Model& model, const Split& data) {
    report_scores(context, model, data);
    model.weights().copy_from(Tensor(model.weights().dims()));
  });
  EXPECT_GT(run(recipe, blob_table(), {}, test_session()).metric("test_accuracy"), 0.9);
}

}  // namespace
}  // namespace plait::test
