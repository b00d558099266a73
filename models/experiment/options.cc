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

Option count_option(std::string name, std::optional<int64_t> preset, std::string help, int64_t least) {
  return {.name = std::move(name),
          .type = Option::Type::integer,
          .preset = preset ? std::to_string(*preset) : "",
          .help = std::move(help),
          .check = [=](const std::string& value) { parse_integer(value, least, kLargestCount); }};
}

Option real_option(std::string name, double preset, std::string help, const Range& range) {
  return {.name = std::move(name),
          .type = Option::Type::real,
          .preset = shortest_spelling(preset),
          .help = std::move(help),
          .check = [=](const std::string& value) { parse_real(value, range); }};
}

Option flag_option(std::string name, std::string help) {
  Option option = choice_option(std::move(name), "false", std::move(help), {"true", "false"});
  option.type = Option::Type::flag;
  return option;
}

Option choice_option(std::string name, std::string preset, std::string help, std::vector<std::string> choices) {
  return {.name = std::move(name), .preset = std::move(preset), .help = std::move(help), .choices = std::move(choices)};
}

Option text_option(std::string name, std::string preset, std::string help,
                   std::function<void(const std::string&)> check) {
  return {.name = std::move(name), .preset = std::move(preset), .help = std::move(help), .check = std::move(check)};
}

std::string checked_value(const Option& option, const std::string& value) {
  return with_context("--" + option.name, [&] {
    if (!option.choices.empty() && std::ranges::count(option.choices, value) == 0) {
      fail(in_quotes(value), " is not one of ", join(option.choices, ", "));
    }
    if (option.check) option.check(value);
    if (value.empty()) fail("the value is empty");

    return option.type == Option::Type::real ? shortest_spelling(parse_real(value, kFinite)) : value;
  });
}

Choices::Choices(const Options& options, Values given) : values_(given), given_(std::move(given)) {
  for (const Option& option : options) values_.emplace(option.name, option.preset);
}

const std::string& Choices::word(const std::string& name) {
  const auto found = values_.find(name);
  if (found == values_.end() || found->second.empty()) fail("--", name, " needs a value");
  return read_[name] = found->second;
}

int64_t Choices::integer(const std::string& name) { return parse_integer(word(name), 0, kLargestCount); }

double Choices::real(const std::string& name) { return parse_real(word(name), kFinite); }

std::optional<int64_t> Choices::optional_integer(const std::string& name) {
  const auto found = values_.find(name);
  if (found == values_.end() || found->second.empty()) return std::nullopt;
  return integer(name);
}

void Choices::prefer(const std::string& name, const std::string& value) {
  if (!given(name)) values_.at(name) = value;
}

void Choices::limit(const std::string& name, int64_t most, std::string_view reason) const {
  const std::string& value = values_.at(name);
  if (parse_integer(value, 0, kLargestCount) > most)
    fail("--", name, " is ", value, ", but can be at most ", most, ": ", reason);
}

std::string Choices::scoped(const std::string& stage, const std::string& name) const {
  const std::string own = stage + "-" + name;
  return values_.contains(own) ? own : name;
}

int64_t Choices::iterations(const std::string& stage) {
  const std::string own = scoped(stage, "iterations");
  if (given("iterations") && !given(own)) prefer(own, word("iterations"));
  return integer(own);
}

}  // namespace plait
