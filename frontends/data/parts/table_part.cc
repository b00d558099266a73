#include "plait/frontends/data/parts/table_part.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <unordered_set>
#include <utility>

#include "plait/frontends/data/io/text.h"

namespace plait::reading {
namespace {

Positions without(Positions columns, const Positions& removed) {
  const std::unordered_set<size_t> gone(removed.begin(), removed.end());
  std::erase_if(columns, [&](size_t column) { return gone.contains(column); });
  return columns;
}

Positions without_identifiers(const Table& table, Positions columns) {
  std::erase_if(columns, [&](size_t column) { return is_row_identifier(table, column); });
  return columns;
}

Positions all_columns(const Table& table) {
  Positions all(table.columns.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

HeaderHints header_hints(const DataOptions& options, const Schema& schema) {
  HeaderHints hints{schema.columns, !schema.table.empty()};
  const bool label_is_name =
      !options.label.empty() && options.label != "first" && options.label != "last" && options.label != "none";
  if (hints.names.empty() && label_is_name) hints.names = {options.label};
  return hints;
}

bool is_feature(const TableColumn& column) { return column.width() > 0; }

}  // namespace

TablePart::TablePart(const std::filesystem::path& file, const Request& request)
    : request_(request),
      options_(request.options),
      schema_(request.schema),
      table_(survey_table(file, options_, header_hints(options_, schema_))),
      index_(table_),
      labels_(named_labels()) {
  part_.notes = table_.notes;
  for (const std::string& words : options_.ignore) {
    // The test part, or data for a model, may lack a column that training left out.
    const Positions columns = request.has_schema() && !schema_.columns.empty() && table_.has_header()
                                  ? index_.find(words)
                                  : index_.require(words, Setting{"ignore"});
    std::ranges::copy(columns, std::back_inserter(ignored_));
  }
  if (options_.label.empty()) labels_ = without(labels_, ignored_);
  candidates_ = without(table_.used_columns(), ignored_);
  transposed_ = examples_are_columns(candidates_);
  if (transposed_) return;

  if (!schema_.table.empty()) {
    plan_for_recorded_columns();
  } else if (request.has_schema()) {
    plan_for_numbers();
  } else {
    plan_for_training();
  }
  note_roles();
  if (!labels_.empty() && options_.label_use != LabelUse::ignored) {
    if (request.has_schema()) check_labels_are_no_features();
    if (schema_.takes_other_labels && !schema_.table.empty() && part_.target != schema_.target) record_new_labels();
    label_reader_.emplace(table_, labels_, options_, schema_, Gaps::allowed);
  } else if (options_.label_use == LabelUse::required && !request.labels && !request.has_schema()) {
    table_.problems.add(part_.why_no_labels);
  }
  table_.problems.report();
}

/// The label columns that the user, the model or the header names.
Positions TablePart::named_labels() const {
  if (!has_label_column()) return {};
  if (!options_.label.empty()) return index_.require(options_.label, Setting{"label"});
  const bool by_name = !schema_.columns.empty() && table_.has_header();
  if (!schema_.table.empty() && !by_name) return {};
  const bool room_for_label = std::ssize(table_.used_columns()) > element_count(schema_.example);
  if (!schema_.target.empty() && (schema_.columns.empty() ? room_for_label : by_name)) {
    if (Positions columns = index_.find(schema_.target); !columns.empty()) return columns;
  }
  Positions named = labels_by_name(table_);
  const auto is_known_feature = [&](size_t column) {
    const std::string name = folded(table_.columns[column].name);
    return std::ranges::any_of(schema_.columns, [&](const std::string& known) { return folded(known) == name; });
  };
  return named.empty() || is_known_feature(named[0]) ? Positions() : named;
}

/// A few long rows without a header, as in the UFLDL tutorial's pcaData.txt, hold an example in each column.
bool TablePart::examples_are_columns(const Positions& columns) const {
  if (options_.examples_in != ExamplesIn::automatic) return options_.examples_in == ExamplesIn::columns;
  const bool wants_label = has_label_column() && (options_.label_use == LabelUse::required || !options_.label.empty());
  if (table_.has_header() || wants_label || std::ssize(columns) < 10 * table_.rows) return false;
  const auto holds_numbers = [&](size_t column) { return table_.columns[column].count(Trait::number) == table_.rows; };
  if (!std::ranges::all_of(columns, holds_numbers)) return false;
  if (request_.has_schema()) return element_count(schema_.example) == table_.rows;
  return table_.rows > 1 && table_.rows <= 3 && !table_.holds_only_bytes(columns);
}

Part TablePart::read_transposed() {
  if (candidates_.empty()) fail("no column is left for the examples");
  if (has_label_column() && !options_.label.empty())
    fail("with examples in columns, labels must be in a file of ", Setting{"labels"});
  part_.form = Form::table;
  part_.x = permute_axes(read_numbers(table_, candidates_), {1, 0});
  part_.why_no_labels = text("the examples are in columns, so the labels must be in a file of ", Setting{"labels"});
  part_.notes.push_back(text("Each column is taken as an example (", Setting{"examples_in"}, " settles it)."));
  return std::move(part_);
}

void TablePart::plan_for_training() {
  const Positions columns = without_identifiers(table_, candidates_);
  if (labels_.empty() && has_label_column()) {
    const bool needed = options_.label_use == LabelUse::required;
    if (options_.plain_table) {
      labels_ = label_of_plain_table(table_, columns, needed);
    } else if (!table_.has_header()) {
      labels_ = label_by_position(table_, columns, needed);
    }
  }
  const Positions features = without(columns, labels_);
  images_ = options_.columns.empty() && are_pixels(features);
  if (images_ || options_.plain_table) {
    if (features.empty()) fail("no column is left for the features");
    plans_ = number_plans(table_, features);
    return;
  }
  learns_ = true;
  // Without a header, an empty column keeps its place, since later tables are matched by position.
  Positions listed_columns = table_.has_header() ? table_.used_columns() : all_columns(table_);
  std::erase_if(listed_columns, [last = table_.used_columns().back()](size_t column) { return column > last; });
  for (const size_t position : listed_columns) {
    ColumnPlan& plan = plans_.emplace_back(infer_column(table_, position));
    plan.is_inferred = true;
    if (std::ranges::count(ignored_, position) > 0) plan = {position, {.kind = ColumnKind::unused}, "as asked"};
    if (std::ranges::count(labels_, position) > 0) plan = {position, {.kind = ColumnKind::label}};
  }
  apply_stated_kinds(false);
  for (ColumnPlan& plan : plans_) plan.column.name = name_or_position(table_, plan.position);
  if (std::ranges::none_of(plans_, is_feature, &ColumnPlan::column)) {
    std::string summary;
    for (const std::string& line : summarize_columns(table_, plans_)) summary += " " + line;
    fail("no column is left for the features.", summary);
  }
  check_columns(table_, plans_, Gaps::allowed);
}

void TablePart::apply_stated_kinds(bool only_notation) {
  for (const std::string& statement : options_.columns) {
    const size_t sign = statement.rfind('=');
    if (sign == std::string::npos) fail(Setting{"columns"}, " needs NAME=KIND, not ", in_quotes(statement));
    const TableColumn stated = stated_column(statement.substr(sign + 1));
    const std::string names = statement.substr(0, sign);
    for (const size_t position :
         only_notation && !is_feature(stated) ? index_.find(names) : index_.require(names, Setting{"columns"})) {
      const auto plan = std::ranges::find(plans_, position, &ColumnPlan::position);
      if (plan == plans_.end()) continue;
      if (plan->column.kind == ColumnKind::label) {
        fail(table_.title(position), " is the label, whose kind ", Setting{"task"}, " states");
      }
      if (only_notation && stated.kind != plan->column.kind) {
        fail("the model was trained with ", table_.title(position), " as a ", to_string(plan->column.kind), ", which ",
             Setting{"columns"}, " cannot change");
      }
      if (!only_notation) *plan = {position, stated, is_feature(stated) ? "" : "as asked"};
      plan->notation_is_stated = stated.notation != Notation::unknown;
      if (plan->notation_is_stated) plan->column.notation = stated.notation;
    }
  }
}

Positions TablePart::match_by_name(const std::vector<std::string>& names) {
  Positions features;
  std::vector<std::string> missing;
  for (const std::string& name : names) {
    const std::optional<size_t> column = index_.named(name);
    features.push_back(column.value_or(table_.columns.size()));
    if (!column) missing.push_back(name);
  }
  if (!missing.empty()) {
    table_.problems.add(
        text("training had the column", missing.size() > 1 ? "s " : " ", listed(missing), ", which this table lacks"));
  }
  return features;
}

/// The table may have all the columns that training had, or lack the label, the unused ones, or both.
Positions TablePart::match_by_position() {
  const bool seeks_label = labels_.empty() && has_label_column();
  Positions trimmed = all_columns(table_);
  trimmed.resize(table_.used_columns().back() + 1);
  for (const bool with_unused : {true, false}) {
    for (const bool with_label : {seeks_label, false}) {
      std::vector<ColumnKind> kinds;
      for (const TableColumn& column : schema_.table) {
        if (is_feature(column) || (column.kind == ColumnKind::label ? with_label : with_unused))
          kinds.push_back(column.kind);
      }
      for (const Positions& present : {all_columns(table_), trimmed, without_identifiers(table_, candidates_)}) {
        const Positions columns = without(present, labels_);
        if (columns.size() != kinds.size()) continue;
        Positions features;
        for (size_t i = 0; i < kinds.size(); ++i) {
          if (kinds[i] == ColumnKind::label) labels_.push_back(columns[i]);
          if (kinds[i] != ColumnKind::label && kinds[i] != ColumnKind::unused) features.push_back(columns[i]);
        }
        return features;
      }
    }
  }
  fail("the table has ", counted(std::ssize(trimmed), "column"), ", but the model takes ",
       std::ranges::count_if(schema_.table, is_feature), " of the ", schema_.table.size(), " that training had; ",
       Setting{"label"}, " and ", Setting{"ignore"}, " set columns aside");
}

void TablePart::plan_for_recorded_columns() {
  const bool by_name = table_.has_header() && !schema_.columns.empty();
  const Positions features = by_name ? match_by_name(schema_.columns) : match_by_position();
  if (std::ssize(features) != std::ranges::count_if(schema_.table, is_feature))
    fail("the model's record of its columns is damaged");
  auto position = features.begin();
  for (const TableColumn& column : schema_.table) {
    if (is_feature(column)) plans_.push_back({*position++, column});
  }
  std::erase_if(plans_, [&](const ColumnPlan& plan) { return plan.position == table_.columns.size(); });
  apply_stated_kinds(true);
  check_columns(table_, plans_, Gaps::allowed);
  part_.table = schema_.table;
}

void TablePart::check_labels_are_no_features() const {
  for (const size_t label : labels_) {
    if (std::ranges::count(plans_, label, &ColumnPlan::position) == 0) continue;
    fail(table_.title(label), " is an input of the model, so it cannot be its label; name another with ",
         Setting{"label"}, ", or train a new model");
  }
}

/// Gives the other columns the roles that they have in this table. The features keep the order that the model needs.
void TablePart::record_new_labels() {
  part_.table.clear();
  std::vector<bool> is_read(table_.columns.size());
  for (const ColumnPlan& plan : plans_) is_read[plan.position] = true;
  auto feature = schema_.table.begin();
  const size_t last = table_.used_columns().back();
  for (size_t position = 0; position < is_read.size(); ++position) {
    if (is_read[position]) {
      feature = std::find_if(feature, schema_.table.end(), is_feature);
      if (feature != schema_.table.end()) part_.table.push_back(*feature++);
    } else if (position <= last) {
      const bool is_label = std::ranges::count(labels_, position) > 0;
      part_.table.push_back({name_or_position(table_, position), is_label ? ColumnKind::label : ColumnKind::unused});
    }
  }
}

/// A model that does not record its columns' kinds takes a number from each cell.
void TablePart::plan_for_numbers() {
  if (!options_.columns.empty()) fail("the model takes only numbers, so ", Setting{"columns"}, " does not apply");
  Positions features;
  if (table_.has_header() && !schema_.columns.empty()) {
    features = match_by_name(schema_.columns);
    std::erase(features, table_.columns.size());
  } else {
    const int64_t wanted = element_count(schema_.example);
    const Positions columns = without_identifiers(table_, candidates_);
    if (labels_.empty() && has_label_column() && std::ssize(columns) == wanted + 1) {
      Positions words = columns;
      std::erase_if(words, [&](size_t column) { return table_.columns[column].others() == 0; });
      // Without the header that training had, only words give the label away.
      const bool may_guess = !table_.has_header() && (schema_.columns.empty() || schema_.form == Form::images);
      if (may_guess) labels_ = label_by_position(table_, columns, options_.label_use == LabelUse::required);
      if (words.size() == 1) labels_ = words;
    }
    features = without(columns, labels_);
    if (std::ssize(features) != wanted) {
      fail("the table has ", counted(std::ssize(features), "column"), labels_.empty() ? "" : " beside its labels",
           ", but the model takes ", wanted, "; ", Setting{"label"}, " and ", Setting{"ignore"}, " set columns aside");
    }
  }
  images_ = schema_.form == Form::array ? are_pixels(features) : schema_.form == Form::images;
  plans_ = number_plans(table_, features);
}

bool TablePart::are_pixels(const Positions& features) const {
  if (!square_side(std::ssize(features))) return false;
  if (options_.pixel_max > 0) return true;
  if (!named_like_pixels(table_, features) && !are_unnamed_pixels(table_, features)) return false;
  // Columns that are named like pixels but have another scale are better standardized.
  NumberRange range{HUGE_VAL, -HUGE_VAL};
  for (const size_t position : features) {
    const NumberRange& own = table_.columns[position].range();
    range = {std::min(range.least, own.least), std::max(range.greatest, own.greatest)};
  }
  return table_.holds_only_bytes(features) ? range.greatest > kMaxSmallCount : range.least >= -1 && range.greatest <= 1;
}

void TablePart::note_roles() {
  for (const std::string& name : names_of(table_, labels_)) part_.target += (part_.target.empty() ? "" : ",") + name;
  if (labels_.size() == 1) {
    part_.notes.push_back(
        text("The label is ", table_.title(labels_[0]),
             options_.label.empty() && !request_.has_schema() ? text("; ", Setting{"label"}, " picks another.") : "."));
  } else if (!labels_.empty()) {
    part_.notes.push_back(text("The labels are the columns ", listed(names_of(table_, labels_)), "."));
  }
  Positions features;
  for (const ColumnPlan& plan : plans_) {
    if (is_feature(plan.column)) features.push_back(plan.position);
  }
  if (table_.has_header()) part_.columns = names_of(table_, features);
  // A name that two columns share could not be matched later.
  for (const std::string& name : part_.columns) index_.named(name);
  const Positions left_out = without(without(candidates_, labels_), features);
  if (!learns_ && schema_.table.empty() && !left_out.empty()) {
    const std::string others = left_out.size() > 1 ? text(" and ", left_out.size() - 1, " more") : "";
    part_.notes.push_back(text("Left out ", table_.title(left_out[0]), others, "."));
  }
  if (!labels_.empty()) return;
  const bool first_like_classes = !table_.has_header() && !candidates_.empty() && is_class_like(table_, candidates_[0]);
  const std::string doubt = !schema_.target.empty() ? "the label column " + in_quotes(schema_.target) + " is not there"
                            : first_like_classes    ? "the first column looks like classes, and the last does not"
                                                    : "no column is evidently the label";
  part_.why_no_labels = text(doubt, "; name one with ", Setting{"label"}, ", ", label_candidates(table_));
}

/// Most tables fit float32, and reading them as such spares a float64 copy.
DType TablePart::type_of_examples() const {
  bool bytes = images_;
  bool wide = request_.has_schema() && schema_.dtype != DType::float32;
  for (const ColumnPlan& plan : plans_) {
    if (plan.column.kind != ColumnKind::number) continue;
    const Column& column = table_.columns[plan.position];
    // The survey's range is wrong if it took thousands for fractions, or the reverse.
    const bool misread = plan.decimal_mark != table_.likely_mark &&
                         column.count(Trait::unclear_point) + column.count(Trait::unclear_comma) > 0;
    bytes = bytes && !misread && column.holds_only_bytes();
    wide = wide || (!request_.has_schema() && (misread || column.range().needs_float64()));
  }
  return bytes ? DType::uint8 : wide ? DType::float64 : DType::float32;
}

void TablePart::shape_examples(Part& part) const {
  part.form = images_ ? Form::images : Form::table;
  if (!images_ || schema_.form == Form::images) return;
  const int64_t side = square_side(part.x.row_size()).value();
  part.x = part.x.reshaped({part.x.rows(), side, side, 1});
  part.notes.push_back(text("Each row is taken as an image of ", side, 'x', side, " pixels."));
}

Part TablePart::read() {
  if (transposed_) return read_transposed();
  RowReader reader(table_, plans_, learns_);
  const Tensor x = Tensor::uninitialized({table_.rows, reader.width()}, type_of_examples());
  // A model's data whose label column is all empty has no labels, as a test table on Kaggle has none.
  if (label_reader_ && request_.has_schema() && table_.columns[labels_[0]].count(Trait::gap) == table_.rows) {
    label_reader_.reset();
    part_.why_no_labels = table_.title(labels_[0]) + " is empty";
  }
  int64_t rows = 0;
  int64_t first_unlabelled_line = 0;
  const auto lines = std::make_shared<std::vector<int64_t>>();
  table_.for_each_row([&](const Record& record) {
    if (!label_reader_ || label_reader_->add(record)) {
      lines->push_back(record.line);
      return reader.read(record, x, rows++);
    }
    if (first_unlabelled_line == 0) first_unlabelled_line = record.line;
  });
  part_.places = [lines](int64_t row) { return row < std::ssize(*lines) ? text("line ", (*lines)[row]) : ""; };
  if (rows == 0) fail("no row has a label in ", table_.title(labels_[0]));
  part_.x = x.slice(0, rows);
  if (rows == table_.rows) {
    part_.skipped_rows = table_.skipped_rows;
  } else {
    part_.notes.push_back(text("Left out ", counted(table_.rows - rows, "row"), " without a label, ",
                               table_.rows - rows > 1 ? "the first " : "", "in line ", first_unlabelled_line, "."));
  }
  if (label_reader_) part_.labels = label_reader_->finish(part_.notes);
  if (std::ranges::count(plans_, ',', &ColumnPlan::decimal_mark) > 0 &&
      std::ranges::any_of(table_.columns, [](const Column& column) {
        return column.count(Trait::needs_comma) + column.count(Trait::unclear_comma) > 0;
      })) {
    part_.notes.emplace_back("Its numbers have decimal commas.");
  }
  std::ranges::move(reader.notes_on_unseen(), std::back_inserter(part_.notes));
  if (learns_) {
    reader.sort_categories(part_.x);
    std::ranges::move(summarize_columns(table_, plans_), std::back_inserter(part_.notes));
    for (ColumnPlan& plan : plans_) part_.table.push_back(std::move(plan.column));
  }
  shape_examples(part_);
  return std::move(part_);
}

Part TablePart::stream() {
  if (transposed_) return read_transposed();
  Positions kept;
  for (const std::string& words : request_.stream->keep)
    std::ranges::copy(index_.require(words, Setting{"keep"}), std::back_inserter(kept));
  RowReader reader(table_, plans_, false);
  const DType dtype = type_of_examples();
  const int64_t at_once = std::min(rows_in_batch(reader.width() * size_of(dtype)), table_.rows);
  Tensor x;
  int64_t rows = 0;
  std::vector<RowOrigin> origins;
  const auto emit = [&] {
    Part batch{.notes = std::exchange(part_.notes, {}),
               .origins = std::exchange(origins, {}),
               .places_are = "line",
               .kept_names = names_of(table_, kept)};
    if (rows > 0) {
      batch.x = x.slice(0, std::exchange(rows, 0));
      shape_examples(batch);
    }
    request_.stream->emit(std::move(batch));
  };
  std::span<const int64_t> skipped = table_.skipped_lines;
  const auto add_skipped_rows_before = [&](int64_t line) {
    for (; !skipped.empty() && skipped.front() < line; skipped = skipped.subspan(1))
      origins.push_back({std::to_string(skipped.front()), false});
  };
  table_.for_each_row([&](const Record& record) {
    if (label_reader_ && !label_reader_->add(record)) return;
    if (rows == at_once) emit();
    if (rows == 0) x = Tensor::uninitialized({at_once, reader.width()}, dtype);
    add_skipped_rows_before(record.line);
    RowOrigin& origin = origins.emplace_back(RowOrigin{std::to_string(record.line)});
    for (const size_t position : kept) origin.kept.emplace_back(record.cells[position]);
    reader.read(record, x, rows++);
  });
  add_skipped_rows_before(INT64_MAX);
  emit();
  return {.notes = reader.notes_on_unseen()};
}

Part read_table_part(const std::filesystem::path& file, Request& request) {
  return naming_file(file, [&] {
    TablePart part(file, request);
    return request.stream != nullptr ? part.stream() : part.read();
  });
}

Labels read_label_table(const std::filesystem::path& file, const DataOptions& options, const Schema& schema) {
  return naming_file(file, [&] {
    Table table = survey_table(file, options, header_hints(options, {}));
    Positions columns =
        options.label.empty() ? labels_by_name(table) : ColumnIndex(table).require(options.label, Setting{"label"});
    if (columns.empty()) columns = without_identifiers(table, table.used_columns());
    if (columns.empty()) fail("the table has no column of labels");
    LabelReader reader(table, columns, options, schema, Gaps::refused);
    table.problems.report();
    table.for_each_row([&](const Record& record) {
      if (!reader.add(record)) fail("line ", record.line, ": the label is missing");
    });
    std::vector<std::string> notes;
    return reader.finish(notes);
  });
}

}  // namespace plait::reading
