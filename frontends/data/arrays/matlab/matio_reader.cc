// MATLAB's files of versions 4 to 7, through matio.

#include <matio.h>

#include <algorithm>
#include <optional>
#include <span>

#include "plait/frontends/data/arrays/matlab/readers.h"
#include "plait/frontends/data/io/text.h"

namespace plait::reading {
namespace {

using MatVariable = std::shared_ptr<matvar_t>;

/// An open MAT file. Only one exists at a time, so that matio's complaints are about this one.
class MatFile {
 public:
  explicit MatFile(const std::filesystem::path& file) : mat_(nullptr, Mat_Close) {
    complaint_.clear();
    // Newer versions of matio pass the message as const.
    Mat_LogInitFunc("plait", [](int level, auto* message) {
      if (level <= MATIO_LOG_LEVEL_CRITICAL && complaint_.empty()) complaint_ = message;
    });
    mat_.reset(Mat_Open(file.c_str(), MAT_ACC_RDONLY));
    check(mat_ != nullptr);
  }

  /// The next variable without its elements, or null after the last.
  MatVariable next_outline() {
    MatVariable variable(Mat_VarReadNextInfo(mat_.get()), Mat_VarFree);
    check(true);
    return variable;
  }

  MatVariable read(const std::string& name) {
    MatVariable variable(Mat_VarRead(mat_.get(), name.c_str()), Mat_VarFree);
    check(variable != nullptr);
    return variable;
  }

 private:
  static void check(bool succeeded) {
    if (succeeded && complaint_.empty()) return;
    fail("the MAT file is cut off or damaged", complaint_.empty() ? "" : ": " + in_quotes(complaint_));
  }

  static inline std::string complaint_;
  std::unique_ptr<mat_t, decltype(&Mat_Close)> mat_;
};

Dims dims_of(const matvar_t& variable) {
  check_rank(variable.rank);
  return variable.dims == nullptr ? Dims{0} : Dims(variable.dims, variable.dims + variable.rank);
}

/// The cells of a cell array, or the fields of a struct. Some may be null.
std::span<matvar_t*> members_of(const matvar_t& variable) {
  const bool has_members = variable.class_type == MAT_C_CELL || variable.class_type == MAT_C_STRUCT;
  if (!has_members || variable.data == nullptr) return {};
  return {static_cast<matvar_t**>(variable.data), variable.nbytes / sizeof(matvar_t*)};
}

std::optional<ElementType> mat_element_type(const matvar_t& variable) {
  if (variable.class_type < MAT_C_DOUBLE || variable.class_type > MAT_C_UINT64) return std::nullopt;
  const char kind = std::string_view("ffiuiuiuiu")[variable.class_type - MAT_C_DOUBLE];
  const int size = static_cast<int>(Mat_SizeOfClass(variable.class_type));
  return ElementType{variable.isLogical != 0 && size == 1 ? 'b' : kind, size, kBigEndianHost};
}

Tensor mat_numbers(const MatVariable& variable) {
  if (variable->isComplex != 0) fail("the array holds complex numbers");
  const std::optional<ElementType> type = mat_element_type(*variable);
  if (!type) fail("the variable is not an array of numbers");
  const Dims dims = dims_of(*variable);
  const int64_t size = element_count(dims) * type->size;
  check_promised_size(size, variable->data == nullptr ? 0 : static_cast<int64_t>(variable->nbytes));
  return decode_numbers({{variable, static_cast<std::byte*>(variable->data)}, size}, *type, dims);
}

std::vector<std::string> mat_character_rows(const matvar_t& matrix) {
  const bool wide = matrix.data_type == MAT_T_UINT16 || matrix.data_type == MAT_T_UTF16;
  const char* wide_encoding = kBigEndianHost ? "UTF-16BE" : "UTF-16LE";
  const std::string_view bytes(static_cast<const char*>(matrix.data), matrix.data == nullptr ? 0 : matrix.nbytes);
  return character_rows(to_utf8(bytes, wide ? wide_encoding : "UTF-8"), dims_of(matrix)[0]);
}

std::vector<std::string> mat_words(const matvar_t& variable) {
  if (variable.class_type == MAT_C_CHAR) return mat_character_rows(variable);
  std::vector<std::string> words;
  for (const matvar_t* cell : members_of(variable)) {
    if (cell == nullptr || cell->class_type != MAT_C_CHAR) fail("cell ", words.size() + 1, " does not hold a word");
    words.push_back(mat_character_rows(*cell).front());
  }
  return words;
}

/// Lists a variable, or the fields of a struct as "name.field". `read` gives it with its elements.
void list_mat_variable(const matvar_t& outline, const std::string& name, const std::function<MatVariable()>& read,
                       std::vector<StoredArray>& arrays) {
  StoredArray array{.variable = name, .dims = dims_of(outline), .column_major = true, .convention = Convention::matlab};
  if (outline.class_type == MAT_C_STRUCT && element_count(array.dims) == 1) {
    for (size_t index = 0; index < members_of(outline).size(); ++index) {
      const matvar_t* field = members_of(outline)[index];
      if (field == nullptr || field->name == nullptr) continue;
      const auto read_field = [=] {
        const MatVariable whole = read();
        if (index >= members_of(*whole).size() || members_of(*whole)[index] == nullptr) fail("a field is missing");
        return MatVariable(whole, members_of(*whole)[index]);
      };
      list_mat_variable(*field, name + "." + to_utf8(field->name, "UTF-8"), read_field, arrays);
    }
    return;
  }
  if (outline.class_type == MAT_C_CHAR || outline.class_type == MAT_C_CELL) {
    if (outline.class_type == MAT_C_CHAR) array.dims.resize(1);
    array.words = [read] { return mat_words(*read()); };
  } else if (outline.class_type == MAT_C_SPARSE) {
    array.numbers = []() -> Tensor { fail("the matrix is sparse; save full() of it"); };
  } else if (mat_element_type(outline)) {
    array.numbers = [read] { return mat_numbers(read()); };
  } else {
    return;
  }
  arrays.push_back(std::move(array));
}

}  // namespace

std::vector<std::string> character_rows(const std::string& characters, int64_t row_count) {
  if (characters.empty() || row_count == 0) return {""};
  std::vector<std::string> rows(std::min(row_count, std::ssize(characters)));
  size_t started = 0;
  for (const char byte : characters) {
    if ((byte & 0xc0) != 0x80) ++started;
    rows[(started - 1) % rows.size()] += byte;
  }
  for (std::string& row : rows) row.erase(row.find_last_not_of(' ') + 1);
  return rows;
}

std::vector<StoredArray> list_with_matio(const std::filesystem::path& file) {
  std::vector<StoredArray> arrays;
  MatFile mat(file);
  while (const MatVariable outline = mat.next_outline()) {
    // MATLAB keeps the insides of its objects in a variable without a name.
    if (outline->name == nullptr || outline->name[0] == '\0') continue;

    const std::string name = to_utf8(outline->name, "UTF-8");
    list_mat_variable(
        *outline, name, [file, name] { return MatFile(file).read(name); }, arrays);
  }
  return arrays;
}

}  // namespace plait::reading
