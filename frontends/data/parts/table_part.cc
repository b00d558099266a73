// A table as examples and labels.

#include <algorithm>
#include <unordered_set>

#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/numbers/precision.h"
#include "plait/frontends/data/parts/part.h"
#include "plait/frontends/data/tables/table_roles.h"

namespace plait::reading {
namespace {

Positions without(Positions columns, const Positions& removed) {
  const std::unordered_set<size_t> gone(removed.begin(), removed.end());
  std::erase_if(columns, [&](size_t column) { return gone.contains(column); });
  return columns;
}

std::vector<std::string> names_of(const Table& table, const Positions& columns) {
  std::vector<std::string> names;
  for (const size_t column : columns) names.push_back(name_or_position(table, column));
  return names;
}

Positions without_identifiers(const Table& table, Positions columns) {
  std::erase_if(columns, [&](size_t column) { return is_row_identifier(table, column); });
  return columns;
}

/// Refuses a label that is missing, and a stray word among numbers.
void check_word_labels(const Table& table, size_t position, bool surely_classes) {
  const Column& column = table.columns[position];
  if (!column.spellings || column.spellings->too_many()) table.refuse_cell(*column.first_flaw);
  for (const Spellings::Spelling& spelling : column.spellings->distinct()) {
    const Cell cell{spelling.first_line, position, spelling.text};
    if (cell.text.empty()) table.refuse_cell(cell);
    if (surely_classes || !means_missing(cell.text)) continue;
    fail("line ", cell.line, ", ", table.title(position), ": the label ", in_quotes(cell.text),
         " is missing or not finite; if it is a class, give ", Setting{"task", "classification"});
  }
  if (!surely_classes && column.numbers > column.words) {
    table.refuse_cell(*column.first_flaw, text("; if it is a class, give ", Setting{"task", "classification"}));
  }
}

Labels labels_in(Table& table, const Positions& columns, const std::filesystem::path& file, LearningTask task) {
  Labels labels{.place = file.string(), .skipped_rows = table.skipped_rows};
  Column& first = table.columns[columns[0]];
  if (columns.size() == 1 && first.first_flaw && task != LearningTask::regression) {
    check_word_labels(table, columns[0], task == LearningTask::classification);
  } else {
    table.require_numbers(columns);
    labels.numbers = table.gather(columns, DType::float64);
  }
  if (columns.size() == 1) labels.place += ", " + table.title(columns[0]);
  if (columns.size() == 1 && first.spellings) labels.spellings = std::move(*first.spellings);
  if (columns.size() > 1 && table.has_header) labels.columns = names_of(table, columns);
  return labels;
}

/// Gives each column of a table its role.
class TablePart {
 public:
  TablePart(const std::filesystem::path& file, Request& request)
      : file_(file),
        request_(request),
        options_(request.options),
        schema_(request.schema),
        table_(read_table(file, options_, [&](const Table& head) { return named_labels(head); })),
        index_(table_),
        labels_(named_labels(table_)) {
    part_.notes = table_.notes;
  }

  Part read() {
    Positions ignored;
    for (const std::string& words : options_.ignore)
      std::ranges::copy(index_.require(words, Setting{"ignore"}), std::back_inserter(ignored));
    if (options_.label.empty()) labels_ = without(labels_, ignored);
    const Positions candidates = without(table_.used_columns(), ignored);
    if (examples_are_columns(candidates)) return read_transposed(candidates);

    const Positions features =
        table_.has_header && !schema_.columns.empty() ? match_by_name() : match_by_position(candidates);
    if (features.empty()) fail("no column is left for the features");
    note_roles(without(without(candidates, labels_), features));
    table_.require_numbers(features);
    read_features(features);
    part_.skipped_rows = table_.skipped_rows;
    if (!labels_.empty() && options_.label_use != LabelUse::ignored)
      part_.labels = labels_in(table_, labels_, file_, task());
    return std::move(part_);
  }

 private:
  bool has_label_column() const { return !request_.labels && options_.label != "none"; }

  LearningTask task() const {
    if (schema_.regression) return LearningTask::regression;
    const bool has_words =
        std::ranges::any_of(schema_.classes, [](const std::string& name) { return !parse_any_number(name); });
    return has_words ? LearningTask::classification : options_.task;
  }

  /// The label columns that the user, the model or the header names.
  Positions named_labels(const Table& table) const {
    if (!has_label_column()) return {};
    const ColumnIndex index(table);
    if (!options_.label.empty()) return index.require(options_.label, Setting{"label"});
    const bool by_position = schema_.columns.empty();
    const bool room_for_label = std::ssize(table.columns) > element_count(schema_.example);
    if (!schema_.target.empty() && (by_position ? room_for_label : table.has_header)) {
      if (Positions columns = index.find(schema_.target); !columns.empty()) return columns;
    }
    Positions named = labels_by_name(table);
    const auto is_feature = [&](size_t column) {
      return std::ranges::count(schema_.columns, table.columns[column].name) > 0;
    };
    return named.empty() || is_feature(named[0]) ? Positions() : named;
  }

  /// A few long rows without a header, as in the UFLDL tutorial's pcaData.txt, hold an example in each column.
  bool examples_are_columns(const Positions& columns) const {
    if (options_.examples_in != ExamplesIn::automatic) return options_.examples_in == ExamplesIn::columns;
    const bool wants_label =
        has_label_column() && (options_.label_use == LabelUse::required || !options_.label.empty());
    if (table_.has_header || wants_label || std::ssize(columns) < 10 * table_.rows) return false;
    if (std::ranges::any_of(columns, [&](size_t column) { return table_.columns[column].first_flaw != nullptr; }))
      return false;
    if (request_.has_schema()) return element_count(schema_.example) == table_.rows;
    return table_.rows > 1 && table_.rows <= 3 && !table_.holds_only_bytes(columns);
  }

  Part read_transposed(const Positions& columns) {
    if (columns.empty()) fail("no column is left for the examples");
    if (has_label_column() && !options_.label.empty())
      fail("with examples in columns, labels must be in a file of ", Setting{"labels"});
    table_.require_numbers(columns);
    part_.form = Form::table;
    part_.x = permute_axes(table_.gather(columns, DType::float64), {1, 0});
    part_.why_no_labels = text("the examples are in columns, so the labels must be in a file of ", Setting{"labels"});
    part_.notes.push_back(text("Each column is taken as an example (", Setting{"examples_in"}, " settles it)."));
    return std::move(part_);
  }

  Positions match_by_name() {
    Positions features;
    std::vector<std::string> missing;
    for (const std::string& name : schema_.columns) {
      const std::optional<size_t> column = index_.named(name);
      column ? features.push_back(*column) : missing.push_back(name);
    }
    if (!missing.empty())
      fail("training had the column", missing.size() > 1 ? "s " : " ", listed(missing), ", which this table lacks");
    return features;
  }

  Positions match_by_position(const Positions& candidates) {
    const Positions columns = without_identifiers(table_, candidates);
    const bool just_fits = request_.has_schema() && std::ssize(columns) <= element_count(schema_.example);
    if (labels_.empty() && has_label_column() && !just_fits) labels_ = evident_labels(columns);
    Positions features = without(columns, labels_);
    if (request_.has_schema() && std::ssize(features) != element_count(schema_.example)) {
      fail("the table has ", counted(std::ssize(features), "column"), labels_.empty() ? "" : " beside its labels",
           ", but the model takes ", element_count(schema_.example), "; ", Setting{"label"}, " and ", Setting{"ignore"},
           " set columns aside");
    }
    return features;
  }

  Positions evident_labels(const Positions& columns) const {
    // Without the header that training had, only words give the label away.
    if (!schema_.columns.empty() && schema_.form != Form::images) return only_word_column(table_, columns);
    if (are_unnamed_pixels(columns)) return {};
    Positions labels = labels_by_content(table_, columns);
    if (!labels.empty() || table_.has_header || columns.size() < 2) return labels;
    if (are_unnamed_pixels(Positions(columns.begin() + 1, columns.end()))) return label_beside_pixels(columns);
    // By custom, a table of measurements has its target last.
    const bool last_will_do = options_.label_use == LabelUse::required && !is_class_like(table_, columns.front());
    return last_will_do ? Positions{columns.back()} : Positions();
  }

  /// A corner pixel is constant, so the label is the end column that varies while the other does not.
  Positions label_beside_pixels(const Positions& columns) const {
    const auto varies = [&](size_t column) {
      const auto [least, greatest] = range_of(table_.gather({column}, DType::float32));
      return least != greatest;
    };
    if (varies(columns.front()) == varies(columns.back())) return {};
    return {varies(columns.front()) ? columns.front() : columns.back()};
  }

  bool are_unnamed_pixels(const Positions& columns) const {
    return std::ssize(columns) >= kMinFlatPixels && square_side(std::ssize(columns)) && !table_.has_header &&
           table_.holds_only_bytes(columns);
  }

  void note_roles(const Positions& left_out) {
    for (const std::string& name : names_of(table_, labels_)) part_.target += (part_.target.empty() ? "" : ",") + name;
    if (labels_.size() == 1) {
      part_.notes.push_back(text("The label is ", table_.title(labels_[0]),
                                 options_.label.empty() ? text("; ", Setting{"label"}, " picks another.") : "."));
    } else if (!labels_.empty()) {
      part_.notes.push_back(text("The labels are the columns ", listed(names_of(table_, labels_)), "."));
    }
    if (!left_out.empty()) {
      const std::string others = left_out.size() > 1 ? text(" and ", left_out.size() - 1, " more") : "";
      part_.notes.push_back(text("Left out ", table_.title(left_out[0]), others, "."));
    }
    part_.why_no_labels =
        text(schema_.target.empty() ? "no column is evidently the label"
                                    : "the label column " + in_quotes(schema_.target) + " is not there",
             "; name one with ", Setting{"label"}, ", ",
             table_.has_header ? "among " + listed(names_of(table_, table_.used_columns()))
                               : text("by a position from 1 to ", table_.columns.size()));
  }

  void read_features(const Positions& features) {
    if (table_.has_header) part_.columns = names_of(table_, features);
    // A name that two columns share could not be matched later.
    for (const std::string& name : part_.columns) index_.named(name);

    const std::optional<int64_t> side = square_side(std::ssize(features));
    const bool named_pixels = side && named_like_pixels(table_, features);
    const bool stated_pixels = side && options_.pixel_max > 0;
    bool images = named_pixels || stated_pixels || are_unnamed_pixels(features);
    if (schema_.form != Form::array) images = schema_.form == Form::images;
    const bool eight_bit = images && table_.holds_only_bytes(features);
    part_.x = table_.gather(features, eight_bit ? DType::uint8 : type_for(features));
    if (images && !stated_pixels && schema_.form == Form::array && !has_range_of_pixels(part_.x)) images = false;

    part_.form = images ? Form::images : Form::table;
    if (!images || schema_.form == Form::images) return;
    part_.x = part_.x.reshaped({table_.rows, side.value(), side.value(), 1});
    part_.notes.push_back(text("Each row is taken as an image of ", side.value(), 'x', side.value(), " pixels."));
  }

  /// Most tables fit float32, and gathering them as such spares a float64 copy.
  DType type_for(const Positions& features) const {
    if (request_.has_schema()) return schema_.dtype == DType::float32 ? DType::float32 : DType::float64;
    const std::vector<NumberRange> ranges = column_ranges(table_.blocks);
    const bool wide = std::ranges::any_of(features, [&](size_t column) { return ranges[column].needs_float64(); });
    return wide ? DType::float64 : DType::float32;
  }

  /// Columns that are named like pixels but have another scale are better standardized.
  static bool has_range_of_pixels(const Tensor& x) {
    const auto [least, greatest] = range_of(x);
    return x.dtype() == DType::uint8 ? greatest > kMaxSmallCount : least >= -1 && greatest <= 1;
  }

  const std::filesystem::path& file_;
  const Request& request_;
  const DataOptions& options_;
  const Schema& schema_;
  Table table_;
  ColumnIndex index_;
  Positions labels_;
  Part part_;
};

}  // namespace

Part read_table_part(const std::filesystem::path& file, Request& request) {
  return naming_file(file, [&] { return TablePart(file, request).read(); });
}

Labels read_label_table(const std::filesystem::path& file, const DataOptions& options) {
  const auto named_labels = [&](const Table& table) {
    return options.label.empty() ? labels_by_name(table) : ColumnIndex(table).require(options.label, Setting{"label"});
  };
  return naming_file(file, [&] {
    Table table = read_table(file, options, named_labels);
    Positions columns = named_labels(table);
    if (columns.empty()) columns = without_identifiers(table, table.used_columns());
    if (columns.empty()) fail("the table has no column of labels");
    return labels_in(table, columns, file, options.task);
  });
}

}  // namespace plait::reading
