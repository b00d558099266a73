#include "plait/graph/runtime/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>

namespace plait {
namespace {

bool same_lines(const Profile::Entry& a, const Profile::Entry& b) {
  return a.label == b.label &&
         std::ranges::equal(a.stages, b.stages, [](const Profile::Stage& x, const Profile::Stage& y) {
           return x.label == y.label &&
                  std::ranges::equal(x.lines, y.lines, {}, &Profile::Line::label, &Profile::Line::label);
         });
}

void add_to(Profile::Line& total, const Profile::Stage& stage) {
  for (const Profile::Line& line : stage.lines) {
    total.flops += line.flops;
    total.seconds += line.seconds;
  }
}

Profile::Line total_of(const Profile::Entry& entry) {
  Profile::Line total{fmt::format("{}, {} run{}", entry.label, entry.runs, entry.runs == 1 ? "" : "s"), 0, entry.bytes};
  for (const Profile::Stage& stage : entry.stages) add_to(total, stage);
  return total;
}

}  // namespace

Profile::Entry& Profile::enter(Entry entry) {
  const std::lock_guard lock(mutex_);
  const auto known = std::ranges::find_if(entries_, [&](const Entry& other) { return same_lines(entry, other); });
  return known != entries_.end() ? *known : entries_.emplace_back(std::move(entry));
}

std::ostream& operator<<(std::ostream& out, const Profile& profile) {
  std::vector<const Profile::Entry*> entries;
  for (const Profile::Entry& entry : profile.entries()) {
    if (entry.runs > 0) entries.push_back(&entry);
  }
  std::ranges::stable_sort(entries, std::greater(),
                           [](const Profile::Entry* entry) { return total_of(*entry).seconds; });

  for (const Profile::Entry* entry : entries) {
    const Profile::Line total = total_of(*entry);
    const auto print = [&](const Profile::Line& line, int indent) {
      const double seconds = std::max(line.seconds, 1e-12) / static_cast<double>(entry->runs);
      out << fmt::format("{:11.4f} {:5.1f}% {:8.1f} {:10.1f}  {:{}}{}\n", 1e3 * seconds,
                         100 * line.seconds / std::max(total.seconds, 1e-12),
                         1e-9 * line.flops / std::max(line.seconds, 1e-12), static_cast<double>(line.bytes) / 1024, "",
                         indent, line.label);
    };
    out << fmt::format("{:>11} {:>6} {:>8} {:>10}\n", "ms a run", "share", "GFLOP/s", "KiB");
    print(total, 0);
    for (const Profile::Stage& stage : entry->stages) {
      Profile::Line subtotal{"stage: " + stage.label, 0, stage.bytes};
      add_to(subtotal, stage);
      print(subtotal, 2);
      for (const Profile::Line& line : stage.lines) print(line, 4);
    }
    if (!entry->rules.empty()) out << "rewrite rules: " << entry->rules << '\n';
    out << '\n';
  }
  return out;
}

}  // namespace plait
