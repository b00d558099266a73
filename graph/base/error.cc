#include "plait/graph/base/error.h"

#include <atomic>

namespace plait {
namespace {

std::string as_field(const Setting& setting) {
  return text('`', setting.name, setting.value.empty() ? "" : " = ", setting.value, '`');
}

std::atomic<Setting::Spelling> setting_spelling = as_field;

}  // namespace

void Setting::spell_with(Spelling spelling) { setting_spelling = spelling; }

std::ostream& operator<<(std::ostream& out, const Setting& setting) { return out << setting_spelling.load()(setting); }

}  // namespace plait
