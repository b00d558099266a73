#include "plait/frontends/cli/arguments/flags.h"

#include <algorithm>
#include <string_view>

namespace plait::cli {
namespace {

/// A setting whose flag is not simply its name with dashes.
struct IrregularFlag {
  std::string_view setting;
  std::string_view flag;
  std::string_view for_true = "true";
  std::string_view for_false = "false";
};

constexpr IrregularFlag kIrregularFlags[] = {
    {"path", "data"},
    {"image_height", "image-size"},
    {"image_width", "image-size"},
    {"header", "header", "yes", "no"},
    {"decimal_comma", "decimal", "comma", "point"},
};

}  // namespace

std::string as_flag(const Setting& setting) {
  std::string name = setting.name;
  std::string value = setting.value;
  for (const IrregularFlag& irregular : kIrregularFlags) {
    if (irregular.setting != setting.name) continue;
    name = irregular.flag;
    if (setting.value == "true") value = irregular.for_true;
    if (setting.value == "false") value = irregular.for_false;
  }
  std::ranges::replace(name, '_', '-');
  return "--" + name + (value.empty() ? "" : " " + value);
}

}  // namespace plait::cli
