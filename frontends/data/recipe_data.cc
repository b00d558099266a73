#include "plait/frontends/data/recipe_data.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "plait/frontends/data/arrays.h"
#include "plait/graph/io/input_file.h"
#include "plait/models/generated/synthetic.h"

namespace plait {
namespace {

/// The array of this name in float64, whose numbers must be finite and lie from `least` to `most`.
Tensor solution_array(const std::vector<NamedArray>& arrays, const std::string& name, double least, double most) {
  const auto found = std::ranges::find(arrays, name, &NamedArray::name);
  if (found == arrays.end()) fail("a solution needs the arrays 'x', 't' and 'usol', and there is no '", name, "'");
  Tensor numbers = found->tensor.to(DType::float64);
  for (const double number : numbers.span<double>()) {
    if (!std::isfinite(number)) fail("'", name, "' holds ", number);
    if (number < least || number > most) fail("'", name, "' holds ", number, ", outside ", least, " to ", most);
  }
  return numbers;
}

}  // namespace

std::string read_bytes(const std::filesystem::path& file) {
  return naming_file(file, [&] {
    const InputFile input(file);
    return input.read(0, input.size());
  });
}

Dataset read_text(const std::filesystem::path& path) {
  std::string bytes;
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) {
    std::set<std::filesystem::path> files;
    for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
      // A link is often a second name of a file beside it, whose text would then be in both training and test.
      const bool hidden = entry.path().filename().string().starts_with('.');
      if (!hidden && !entry.is_symlink() && entry.is_regular_file()) files.insert(entry.path());
    }
    if (error) fail(path.string(), ": ", error.message());
    for (const std::filesystem::path& file : files) bytes += read_bytes(file);
  } else {
    bytes = read_bytes(path);
  }
  if (bytes.empty()) fail(path.string(), " holds no text");
  return {.name = path.string(), .train = {Tensor::view(bytes.data(), {std::ssize(bytes)}, DType::uint8).clone()}};
}

Dataset read_solution(const std::filesystem::path& file) {
  const std::vector<NamedArray> arrays = read_arrays(file);
  return naming_file(file, [&] {
    const Tensor x = solution_array(arrays, "x", -1, 1);
    const Tensor t = solution_array(arrays, "t", 0, 1);
    const Tensor u = solution_array(arrays, "usol", -HUGE_VAL, HUGE_VAL);
    if (u.dims() != Dims{x.size(), t.size()}) {
      fail("'usol' is ", to_string(u.dims()), ", but 'x' and 't' make a grid of ", to_string(Dims{x.size(), t.size()}));
    }
    if (std::ranges::count(u.span<double>(), 0) == u.size()) fail("'usol' has no number but 0");
    return solution_on_grid(file.string(), x, t, u);
  });
}

}  // namespace plait
