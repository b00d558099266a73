#include "plait/models/experiment/options.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace plait {
namespace {

std::string shortest_spelling(double number) {
  std::array<char, 32> letters{};
  return {letters.data(), std::to_chars(letters.begin(), letters.end(), number, std::chars_format::general).ptr};
}

}  // namespace

Options operator+(Options first, const Options& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Options unused_by(const std::vector<std::string>& phases, Options options) {
  for (Option& option : options) option.unused_by.insert(option.unused_by.end(), phases.begin(), phases.end());
  return options;
}

Option count_option(std::string name, std::optional<int64_t> default_value, std::string help, int64_t min) {
  return {.name = std::move(name),
          .type = Option::Type::integer,
          .default_value = default_value ? std::to_string(*default_value) : "",
          .help = std::move(help),
          .check = [=](const std::string& value) { parse_integer(value, min, kMaxCount); }};
}

Option real_option(std::string name, double default_value, std::string help, const Range& range) {
  return {.name = std::move(name),
          .type = Option::Type::real,
          .default_value = shortest_spelling(default_value),
          .help = std::move(help),
          .check = [=](const std::string& value) { parse_real(value, range); }};
}

Option flag_option(std::string name, std::string help) {
  Option option = choice_option(std::move(name), "false", std::move(help), {"true", "false"});
  option.type = Option::Type::flag;
  return option;
}

Option choice_option(std::string name, std::string default_value, std::string help, std::vector<std::string> choices) {
  return {.name = std::move(name),
          .default_value = std::move(default_value),
          .help = std::move(help),
          .choices = std::move(choices)};
}

Option text_option(std::string name, std::string default_value, std::string help,
                   std::function<void(const std::string&)> check) {
  return {.name = std::move(name),
          .default_value = std::move(default_value),
          .help = std::move(help),
          .check = std::move(check)};
}

std::string checked_value(const Option& option, const std::string& value) {
  return with_context(text(Setting{option.name}), [&] {
    if (!option.choices.empty() && std::ranges::count(option.choices, value) == 0) {
      fail(in_quotes(value), " is not one of ", join(option.choices, ", "));
    }
    if (option.check) option.check(value);
    if (value.empty()) fail("the value is empty");

    return option.type == Option::Type::real ? shortest_spelling(parse_real(value, kFinite)) : value;
  });
}

Choices::Choices(const Options& options, Values given) : values_(given), given_(std::move(given)) {
  for (const Option& option : options) values_.emplace(option.name, option.default_value);
}

const std::string& Choices::word(const std::string& name) {
  const auto found = values_.find(name);
  if (found == values_.end() || found->second.empty()) fail(Setting{name}, " needs a value");
  return read_[name] = found->second;
}

int64_t Choices::integer(const std::string& name) { return parse_integer(word(name), 0, kMaxCount); }

double Choices::real(const std::string& name) { return parse_real(word(name), kFinite); }

std::optional<int64_t> Choices::optional_integer(const std::string& name) {
  const auto found = values_.find(name);
  if (found == values_.end() || found->second.empty()) return std::nullopt;
  return integer(name);
}

void Choices::prefer(const std::string& name, const std::string& value) {
  if (!given(name)) values_.at(name) = value;
}

void Choices::limit(const std::string& name, int64_t max, std::string_view reason) const {
  const std::string& value = values_.at(name);
  if (parse_integer(value, 0, kMaxCount) > max)
    fail(Setting{name}, " is ", value, ", but can be at most ", max, ": ", reason);
}

std::string Choices::scoped(const std::string& phase, const std::string& name) const {
  const std::string own = phase + "-" + name;
  return values_.contains(own) ? own : name;
}

int64_t Choices::iterations(const std::string& phase) {
  const std::string own = scoped(phase, "iterations");
  if (given("iterations") && !given(own)) prefer(own, word("iterations"));
  return integer(own);
}

}  // namespace plait
