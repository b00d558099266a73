#include "plait/frontends/data/stream.h"

#include <algorithm>
#include <set>
#include <utility>

#include "plait/frontends/data/io/text.h"
#include "plait/frontends/data/parts/part.h"

namespace plait {
namespace reading {
namespace {

/// Brings each batch that a reader emits to the form that the model takes, and passes it on.
class Streamer {
 public:
  Streamer(const Schema& schema, std::string path, const DataOptions& options, const std::vector<std::string>& keep,
           const std::function<void(Batch)>& use)
      : schema_(schema), later_schema_(schema), path_(std::move(path)), options_(options), keep_(keep), use_(use) {}

  /// Passes on only these examples, which are in ascending order.
  void select(std::vector<int64_t> examples) { selected_ = std::move(examples); }

  void stream(const PartReader& reader) {
    const Stream stream{keep_, [&](Part part) { emit(std::move(part)); }};
    Request request{options_, schema_, std::nullopt, &stream};
    emit(reader(request));
  }

  int64_t examples() const { return examples_; }

  void note(const std::string& sentence) { use_({.notes = {sentence}}); }

 private:
  void emit(Part part) {
    if (!keep_.empty() && part.x.defined() && part.kept_names.empty()) {
      fail(Setting{"keep"}, " names columns of a table with an example in each row, and ", path_, " is none");
    }
    if (part.x.defined()) bring_to_model(part);
    Batch batch{part.x,
                std::move(part.origins),
                part.places_are,
                std::move(part.kept_names),
                unsaid(part.notes),
                unsaid(part.assumptions)};
    const int64_t count = part.x.defined() ? part.x.rows() : 0;
    if (batch.rows.empty()) {
      for (int64_t row = 1; row <= count; ++row) batch.rows.push_back({std::to_string(examples_ + row)});
    }
    if (selected_) keep_selected(batch);
    examples_ += count;
    use_(std::move(batch));
  }

  /// The first batch settles what the model leaves open about the scale, so that all batches are treated alike.
  void bring_to_model(Part& part) {
    const Request request{options_, examples_ == 0 ? schema_ : later_schema_};
    naming_file(path_, [&] { bring_to_schema(part, request); });
    if (examples_ > 0) return;
    later_schema_.scale = {part.scale.pixel_max, part.scale.pixel_range};
    later_schema_.from_graph = false;
  }

  void keep_selected(Batch& batch) const {
    std::vector<RowOrigin> origins;
    std::vector<int64_t> rows;
    int64_t row = 0;
    for (RowOrigin& origin : batch.rows) {
      if (!origin.is_example) continue;
      if (std::ranges::binary_search(selected_.value(), examples_ + row)) {
        origins.push_back(std::move(origin));
        rows.push_back(row);
      }
      ++row;
    }
    batch.rows = std::move(origins);
    batch.x = rows.empty() ? Tensor() : batch.x.take(rows);
  }

  std::vector<std::string> unsaid(std::vector<std::string> sentences) {
    std::erase_if(sentences, [&](const std::string& sentence) { return !said_.insert(sentence).second; });
    return sentences;
  }

  const Schema& schema_;
  Schema later_schema_;
  std::string path_;
  const DataOptions& options_;
  const std::vector<std::string>& keep_;
  const std::function<void(Batch)>& use_;
  std::optional<std::vector<int64_t>> selected_;
  std::set<std::string> said_;
  int64_t examples_ = 0;
};

void stream_parts(const Schema& model, const std::string& path, DataOptions options,
                  const std::vector<std::string>& keep, const std::function<void(Batch)>& use) {
  const Parts parts = options.parts;
  const Source source = open_source(path);
  const Schema schema = with_options(model, options);
  options.label_use = LabelUse::ignored;
  Streamer streamer(schema, path, options, keep, use);
  if (!source.test && (parts == Parts::train || parts == Parts::test)) {
    // Training left out the rows without a label, so the recorded split counts without them.
    DataOptions as_in_training = options;
    as_in_training.parts = Parts::scored;
    as_in_training.label_use = schema.table.empty() ? LabelUse::ignored : LabelUse::optional;
    const HeldOut held = read_dataset_for(model, path, as_in_training).held_out;
    if (held.count > 0) {
      options.label_use = as_in_training.label_use;
      streamer.select(parts == Parts::test ? held.test_rows() : held.train_rows());
      streamer.note(note_on_recorded_split(held, parts));
    } else if (parts == Parts::test) {
      refuse_missing_test_part(path);
    }
  }
  const bool only_test = source.test && (parts == Parts::test || parts == Parts::scored);
  if (!only_test) streamer.stream(source.train);
  if (source.test && parts != Parts::train) streamer.stream(source.test);
  if (only_test && parts == Parts::scored) {
    streamer.note(
        text("Using only the test part, with ", streamer.examples(), " rows; ", Setting{"part"}, " chooses others."));
  }
}

}  // namespace
}  // namespace reading

void stream_dataset_for(const Schema& schema, const std::string& path, const DataOptions& options,
                        const std::vector<std::string>& keep, const std::function<void(Batch)>& use) {
  try {
    reading::stream_parts(schema, path, options, keep, use);
  } catch (const std::filesystem::filesystem_error& error) {
    fail(error.path1().string(), ": ", error.code().message());
  }
}

}  // namespace plait
