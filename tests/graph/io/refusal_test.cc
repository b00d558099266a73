#include <sys/stat.h>
#include <zlib.h>

#include <cstring>

#include "plait/graph/io/archive.h"
#include "plait/graph/io/model_file.h"
#include "plait/graph/op.h"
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

  /// Makes the length and the checksum match, so that damage reaches the checks behind them.
  static std::string resealed(std::string bytes) {
    const uint64_t length = bytes.size();
    std::memcpy(&bytes[13], &length, sizeof length);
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

TEST_F(ModelFile, AnArchiveNeverCrashesBehindAGoodChecksum) {
  const Archive archive{.tensors = {{"a", Tensor({2, 3})}, {"b", Tensor({4}, DType::uint8).as_pixels()}},
                        .texts = {{"c", "text"}}};
  save(archive, folder_ / "a.checkpoint");
  const std::string bytes = contents_of(folder_ / "a.checkpoint");
  int refused = 0;
  for (size_t position = 26; position < bytes.size(); ++position) {
    for (const char byte : {'\0', '\1', '\x7f', '\xff'}) {
      std::string altered = bytes;
      altered[position] = byte;
      refused += refuses([&] { load_archive(folder_.write("a.checkpoint", resealed(altered))); }, "") ? 1 : 0;
    }
  }
  EXPECT_GT(refused, 50);
}

TEST_F(ModelFile, IsRefusedBeforeParsingIfItIsAllEmptyMessages) {
  // Each pair of bytes is a field `model` that holds nothing.
  std::string bytes = binary();
  for (int i = 0; i < 100'000; ++i) bytes.append("\x32\0", 2);
  EXPECT_REFUSED(load_binary(resealed(bytes)), "most of those are empty");
}

TEST_F(ModelFile, IsCheckedInABufferAsInAFile) {
  std::string bytes = binary();
  EXPECT_REFUSED(load(std::as_bytes(std::span(bytes).first(bytes.size() - 1))), "the model in memory: cut off");
  EXPECT_REFUSED(load(std::span<const std::byte>()), "cut off");
  bytes.back() ^= 1;
  EXPECT_REFUSED(load(std::as_bytes(std::span(bytes))), "altered");
}

TEST_F(ModelFile, OfVersion1MeansAUsersOpByANameThatWasNotBuiltIn) {
  const std::string built_in = R"(op: "matmul" inputs: [10, 20])";
  EXPECT_REFUSED(load_edited(built_in, R"(op: "cube" inputs: [10])"), "only a program that defines this op");
  const ElementwiseOp cube("cube", 1, nullptr, nullptr);
  EXPECT_NO_THROW(load_edited(built_in, R"(op: "cube" inputs: [10])"));
}

TEST_F(ModelFile, IsRefusedIfTooNew) {
  std::string bytes = binary();
  bytes[8] = 3;
  EXPECT_REFUSED(load_binary(bytes), "too new: it has format version 3");
  EXPECT_REFUSED(load_edited("version: 1", "version: 3 novelty { x: 1 }"), "too new: it has format version 3");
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
