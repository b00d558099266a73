// Writes each fuzzer's first inputs into a subfolder of the given folder.

#include <filesystem>

#include "plait/models/signature.h"
#include "plait/plait.h"
#include "tests/frontends/data/pictures/picture_samples.h"

namespace {

using namespace plait;
using namespace samples;

constexpr const char* kSignatures[] = {
    "C:2@3x3,relu,pad:1 P:2x2,max C:3@2x2,sc:1,stride:2,tanh P:2x2 F:4,dropout:0.5 F",
    "A:4,sparsity:0.1 A:2,dropout:0.1",
    "f:3,softplus f:2,sigm f",
    "C:2@3x3,bn R:2,stride:2 G,max F",
    "LSTM:2 F",
    "GRU:2,bi G F"};

class SeedFolder {
 public:
  explicit SeedFolder(std::filesystem::path folder) : folder_(std::move(folder)) { create_directories(folder_); }

  void add(const std::string& contents, char settings = 0) {
    write(folder_ / text("seed-", count_++), settings + contents);
  }

  /// Adds what `write_file` writes to the path that it is given.
  template <class F>
  void add_written(const char* name, const F& write_file, char settings = 0) {
    write_file(folder_ / name);
    add(read(folder_ / name), settings);
    remove(folder_ / name);
  }

 private:
  std::filesystem::path folder_;
  int count_ = 0;
};

void seed_tables(SeedFolder seeds) {
  for (const char* table :
       {"Title\n\nId,a,\"b, c\",label\r\n1,0.5,-3,cat\r\n2,1e3,4,\"d\"\"og\"\r\n",
        "\xef\xbb\xbf"
        "a;b;y\n1,5;1.200;+1\n2,25;7;-1\n;;\n",
        "# a b c\n 1.5  2\t3.5\n4 5 6.5\n", "label,pixel0,pixel1,pixel2,pixel3\n7,0,255,3,4\n2,9,8,7,6",
        "0\t1\t2\n0.5\tNA\t1\n1\t2\t0\n", "a,class_x,class_y\n0.5,0,1\n0.7,1,0\n", "cat\ncaf\xc3\xa9\nCat.\n"}) {
    seeds.add(table);
    seeds.add(gzipped(table), 1);
  }
  std::string pixels;
  for (int i = 0; i < 130; ++i) pixels += text(i, i % 65 == 64 ? "\n" : ",");
  seeds.add(pixels);
}

void seed_arrays(SeedFolder seeds) {
  for (const char* type : {">u1", ">i2", ">f8"}) seeds.add(idx({2, 2, 3}, counting(12), type));
  seeds.add(gzipped(idx({2, 16}, counting(32))));
  seeds.add(norb({2, 2, 2, 2}, counting(16), "<u1"));
  for (const char* type : {"<f4", ">i8", "|b1", "<u2"})
    seeds.add(npy(type, {1, 3, 2, 5}, counting(30), type[0] == '>'));
  seeds.add(raw_npy("<U1", {2}, elements({'a', 'b'}, "<u4")), 1);
  for (const char order : {'<', '>'}) {
    seeds.add(mat4("x", {2, 3}, counting(6), order));
    seeds.add(mat5("x", {2, 2, 3}, counting(12), order));
  }
  for (const int channels : {1, 3}) {
    const samples::Picture plain{.height = 2, .width = 3, .samples = counting(6 * channels), .orientation = 6};
    const samples::Picture deep{.height = 2, .width = 3, .samples = counting(6 * (channels + 1)), .bits = 16};
    for (const std::string& file :
         {png(plain), png(deep), jpeg(plain), bmp(plain), pnm(plain), tiff(plain), tiff(deep), webp(plain)}) {
      seeds.add(file);
    }
  }
  seeds.add(gif({2, 3, counting(6)}, 1));
  seeds.add("P2 2 1 5\n0 5\n");
  seeds.add_written("a.npz", [](const auto& file) {
    write_npz(file, {{"x_train", npy("<f4", {2, 3}, counting(6))},
                     {"y_train", raw_npy("|S2", {2}, std::string("abcd"))},
                     {"x_test", npy("|u1", {1, 3}, counting(3))}});
  });
  for (const matio_compression compression : {MAT_COMPRESSION_NONE, MAT_COMPRESSION_ZLIB}) {
    seeds.add_written("a.mat", [&](const auto& file) {
      write_mat(file, {mat_struct("s", {mat_array("x", {3, 2}, counting(6), "<u1"), mat_cells("y", {"ox", "elk"})})},
                MAT_FT_MAT5, compression);
    });
    seeds.add_written("a.mat", [&](const auto& file) {
      write_mat(file, {mat_array("a", {3, 2}, counting(6)), mat_array("b", {2, 2}, {0, 1, 1, 0}, "<i2")}, MAT_FT_MAT5,
                compression);
    });
  }
}

Value rearranged(const Value& x) {
  const Value flat = reshape(transpose(x, {0, 2, 1, 3}), {batch, 36});
  const Value piece = slice(flat, 1, 2, 5);
  const Value joined = concat({softmax(piece), where(piece > 0, sqrt(abs(piece)), exp(piece))}, 1);
  return joined - mean(joined, {1}, true) + max(joined, {1}, true);
}

void seed_models(SeedFolder seeds) {
  for (size_t kind = 0; kind <= std::size(kSignatures); ++kind) {
    Graph graph;
    const Value x = graph.input("x", kind == 0 ? Shape{batch, 12, 12, 1} : Shape{batch, 6, 6, 1});
    const Value y = kind < std::size(kSignatures) ? Signature(kSignatures[kind]).apply(x, 2) : rearranged(x);
    graph.output("y", y);
    graph.loss(softmax_cross_entropy(y, graph.labels("labels")));
    const Model model(graph);
    set_schema(model, {Form::images, {6, 6, 1}, {"a", "b"}});
    seeds.add_written(
        "a.plait", [&](const auto& file) { save(model, file); }, 0);
    seeds.add_written(
        "a.txtpb", [&](const auto& file) { save(model, file); }, 1);
    seeds.add_written(
        "a.onnx", [&](const auto& file) { export_onnx(model, file); }, 2);
  }
  // ONNX's own test cases, if they are installed, show the fuzzer each operator and its attributes.
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator("/usr/share/libonnx-testdata/data/node", absent)) {
    const std::string model = read(entry.path() / "model.onnx");
    if (model.size() < 1000) seeds.add(model, 2);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::filesystem::path folder = argv[1];
  seed_tables(SeedFolder(folder / "tables"));
  seed_arrays(SeedFolder(folder / "arrays"));
  seed_models(SeedFolder(folder / "models"));
  SeedFolder signatures(folder / "signatures");
  for (const char* signature : kSignatures) signatures.add(signature);
}
