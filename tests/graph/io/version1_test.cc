#include "plait/graph/io/archive.h"
#include "plait/graph/io/model_file.h"
#include "tests/checks.h"
#include "tests/temporary_folder.h"

namespace plait {
namespace {

// Never write this file again: it stands for the files that users have kept. It holds a network of all ops and its
// gradient, the parameter "example" to feed it, and the results for that as parameters named "expected OUTPUT".
TEST(Version1, KeepsLoadingAndGivesTheSameResults) {
  const Model model = load(KEPT_MODEL);
  const Graph graph = model.graph();
  EXPECT_EQ(model.options().seed, 7);
  EXPECT_EQ(model.metadata(), (Metadata{{"classes", {"a", "b", "c", "d", "e"}}}));
  EXPECT_EQ(graph.outputs().size(), 12);
  for (const auto& [name, value] : graph.outputs()) {
    const Tensor result = model.eval(value, {{"x", model["example"]}, {"labels", Tensor::of<int64_t>({2}, {4, 1})}});
    EXPECT_TRUE(agree(result, model["expected " + name], 1e-5)) << name;
  }
  EXPECT_EQ(graph.loss().shape(), Shape());
}

TEST(Version1, AnArchivesBytesArePixels) {
  const TemporaryFolder folder;
  const auto path = folder.write("a.txtpb", R"(format: "plait" version: 1
    archive { tensors { name: "x" tensor { dtype: UINT8 integers: [255] } } } complete: true)");
  EXPECT_EQ(load_archive(path).tensor("x").to_real().item(), 1);
}

}  // namespace
}  // namespace plait
