#include "plait/optim/steppers/point_snapshot.h"

#include <algorithm>

namespace plait::optim {

PointSnapshot::PointSnapshot(const Tensor& point)
    : point_(point),
      copy_(Tensor::uninitialized(point.dims(), point.dtype())),
      element_bytes_(size_of(point.dtype())) {}

void PointSnapshot::take(std::span<const SparseTable> tables) {
  for (auto& [begin, journal] : journals_) journal.is_open = false;
  int64_t done = 0;
  for (const SparseTable& table : tables) {
    copy_range(done, table.begin);
    done = table.begin + table.rows * table.width;
    Journal& journal = journals_[table.begin];
    if (!journal.weights.defined()) journal.weights = Tensor::uninitialized({table.rows, table.width}, point_.dtype());
    journal.rows.clear();
    journal.rows.reserve(table.rows);
    journal.is_open = true;
  }
  copy_range(done, point_.size());
}

void PointSnapshot::save_rows(std::span<const SparseTable> tables) {
  for (auto& [begin, journal] : journals_) {
    if (!journal.is_open) continue;
    const auto table = std::ranges::find(tables, begin, &SparseTable::begin);
    // A dense update, or a journal as long as the table, has cost as much as the copy will.
    if (table == tables.end() || std::ssize(journal.rows) + std::ssize(table->used_rows) > table->rows) {
      close(begin, journal);
      continue;
    }
    const int64_t row_bytes = table->width * element_bytes_;
    const std::byte* const weights = point_.bytes() + begin * element_bytes_;
    std::byte* next = journal.weights.bytes() + std::ssize(journal.rows) * row_bytes;
    for (const int64_t row : table->used_rows) next = std::copy_n(weights + row * row_bytes, row_bytes, next);
    journal.rows.insert(journal.rows.end(), table->used_rows.begin(), table->used_rows.end());
  }
}

const Tensor& PointSnapshot::complete() {
  for (auto& [begin, journal] : journals_) {
    if (journal.is_open) close(begin, journal);
  }
  return copy_;
}

void PointSnapshot::close(int64_t begin, Journal& journal) const {
  copy_range(begin, begin + journal.weights.size());
  const int64_t row_bytes = journal.weights.row_size() * element_bytes_;
  std::byte* const table = copy_.bytes() + begin * element_bytes_;
  // The oldest entry of a row is the one to keep, so it is written last.
  for (int64_t i = std::ssize(journal.rows) - 1; i >= 0; --i) {
    std::copy_n(journal.weights.bytes() + i * row_bytes, row_bytes, table + journal.rows[i] * row_bytes);
  }
  journal.is_open = false;
}

void PointSnapshot::copy_range(int64_t begin, int64_t end) const {
  std::copy(point_.bytes() + begin * element_bytes_, point_.bytes() + end * element_bytes_,
            copy_.bytes() + begin * element_bytes_);
}

}  // namespace plait::optim
