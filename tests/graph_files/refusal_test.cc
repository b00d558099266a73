#include <sys/stat.h>
#include <zlib.h>

#include <cstring>

#include "plait/plait.h"
#include "tests/checks.h"
#include "tests/temporary_folder.h"

namespace plait {
namespace {

const std::string kHandWritten = R"(format: "plait" version: 1
model {
  loss: 4
  outputs { name: "y" node: 30 }
  nodes { id: 10 name: "x" op: "input" attributes { name: "shape" shape { sizes: [1, 2] batch_axes: [0] } } }
  nodes { id: 20 name: "w" op: "parameter" attributes { name: "shape" shape { sizes: [2, 1] } }
          weights { dtype: FLOAT32 dims: [2, 1] floats: [3, 4] } }
  nodes { id: 30 op: "matmul" inputs: [10, 20] }
  nodes { id: 4 op: "sum_to" inputs: [30] attributes { name: "shape" shape {} } }
}
complete: true)";

class ModelFile : public testing::Test {
 protected:
  /// Loads the hand-written model with one part replaced.
  void load_edited(const std::string& part, const std::string& replacement) const {
    std::string edited = kHandWritten;
    load(folder_.write("m.txtpb", edited.replace(edited.find(part), part.size(), replacement)));
  }

  std::string binary() const {
    save(load(folder_.write("m.txtpb", kHandWritten)), folder_ / "m.plait");
    return contents_of(folder_ / "m.plait");
  }

  void load_binary(const std::string& bytes) const { load(folder_.write("m.plait", bytes)); }

  /// With a checksum that matches, as a file that was made to do harm would have.
  static std::string resealed(std::string bytes) {
    const uint32_t checksum = crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()) + 26, bytes.size() - 26);
    std::memcpy(&bytes[22], &checksum, sizeof checksum);
    return bytes;
  }

  TemporaryFolder folder_;
};

TEST_F(ModelFile, MayBeWrittenByHand) {
  const Model model = load(folder_.write("m.txtpb", kHandWritten));
  EXPECT_EQ(model.eval(model.graph()["y"], {{"x", Tensor::of<float>({1, 2}, {1, 10})}}).item(), 43);
}

TEST_F(ModelFile, IsRefusedIfCutOffAnywhere) {
  const std::string bytes = binary();
  for (size_t size = 0; size < bytes.size(); ++size) EXPECT_REFUSED(load_binary(bytes.substr(0, size)), "cut off");
  for (size_t size = kHandWritten.find("model"); size < kHandWritten.size() - 3; ++size) {
    EXPECT_REFUSED(load(folder_.write("m.txtpb", kHandWritten.substr(0, size))), "cut off");
  }
}

TEST_F(ModelFile, IsRefusedIfAnyBitChanged) {
  const std::string bytes = binary();
  for (size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    std::string altered = bytes;
    altered[bit / 8] = static_cast<char>(altered[bit / 8] ^ 1 << bit % 8);
    EXPECT_REFUSED(load_binary(altered), bit / 8 < 22 ? "m.plait: " : "altered") << bit;
  }
  EXPECT_REFUSED(load_binary(bytes + "x"), "altered");
}

TEST_F(ModelFile, NeverCrashesBehindAGoodChecksum) {
  const std::string bytes = binary();
  for (size_t position = 26; position < bytes.size(); ++position) {
    for (const char byte : {'\0', '\1', '\x7f', '\xff'}) {
      std::string altered = bytes;
      altered[position] = byte;
      refuses([&] { load_binary(resealed(altered)); }, "");
    }
  }
}

TEST_F(ModelFile, IsRefusedIfTooNew) {
  std::string bytes = binary();
  bytes[8] = 2;
  EXPECT_REFUSED(load_binary(bytes), "too new: it has format version 2");
  EXPECT_REFUSED(load_edited("version: 1", "version: 2 novelty { x: 1 }"), "too new: it has format version 2");
}

TEST_F(ModelFile, NamesWhatIsWrongWithItsGraph) {
  EXPECT_REFUSED(load_edited("matmul", "mat\\nmul"), "node 30: unknown op 'mat\\x0amul'");
  EXPECT_REFUSED(load_edited("[10, 20]", "[10, 30]"), "a cycle");
  EXPECT_REFUSED(load_edited("[10, 20]", "[10, 4]"), "a cycle");
  EXPECT_REFUSED(load_edited("[10, 20]", "[10]"), "node 30: matmul: ");
  EXPECT_REFUSED(load_edited("sizes: [1, 2]", "sizes: [1, 3]"), "x [batch, 3]");
  EXPECT_REFUSED(load_edited("sizes: [1, 2]", "sizes: [1, -2]"), "must be at least 1");
  EXPECT_REFUSED(load_edited("batch_axes: [0]", "batch_axes: [2]"), "no axis 2");
  EXPECT_REFUSED(load_edited("id: 20", "id: 10"), "the same id");
  EXPECT_REFUSED(load_edited("name: \"w\"", "name: \"x\""), "node 20 'x'");
  EXPECT_REFUSED(load_edited("loss: 4", "loss: 5"), "the loss is node 5, which does not exist");
  EXPECT_REFUSED(load_edited("loss: 4", "loss: 30"), "loss");
  EXPECT_REFUSED(load_edited("node: 30", "node: -1"), "the output 'y'");
  EXPECT_REFUSED(load_edited("shape {} ", ""), "has no value");
  EXPECT_REFUSED(load_edited("shape {}", "integer: 1"), "'shape' is missing or has the wrong type");
  EXPECT_REFUSED(load_edited("loss: 4", "precision: UINT8"), "uint8");
  EXPECT_REFUSED(load_edited("loss: 4", "lost: 4"), "line 3: ");
}

TEST_F(ModelFile, AllocatesNothingOnAPromise) {
  const std::string weights = "dims: [2, 1] floats: [3, 4]";
  EXPECT_REFUSED(load_edited("sizes: [2, 1]", "sizes: [2, 100000000000]"), "but its weights have [2, 1]");
  EXPECT_REFUSED(load_edited(weights, "dims: [2, 100000000000] floats: [3, 4]"), "lists 2 elements");
  EXPECT_REFUSED(load_edited(weights, "dims: [2, 100000000000] raw: \"abcd\""), "has 4 bytes");
  EXPECT_REFUSED(load_edited(weights, "dims: [2, 100000000000] offset: 0"), "that the file does not hold");
  EXPECT_REFUSED(load_edited(weights, "dims: [4294967296, 4294967296]"), "too large");
  EXPECT_REFUSED(load_edited("sizes: [2, 1]", "sizes: [1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]"), "the limit is 16");
}

TEST_F(ModelFile, MustBeOne) {
  ASSERT_EQ(mkfifo((folder_ / "pipe.plait").c_str(), 0600), 0);
  EXPECT_REFUSED(load(folder_ / "pipe.plait"), "not a regular file");
  EXPECT_REFUSED(load(folder_ / "absent.plait"), "absent.plait: No such file");
  EXPECT_REFUSED(load_binary("label,pixel0\n"), "not a plait file");
  EXPECT_REFUSED(load(folder_.write("m.txtpb", "")), "not a plait file");
  EXPECT_REFUSED(save(Model(Graph()), folder_ / "m.onnx"), "must end in .plait or .txtpb");
}

}  // namespace
}  // namespace plait
