#include <algorithm>
#include <csignal>

#include "plait/frontends/cli/commands.h"
#include "plait/frontends/cli/console.h"
#include "plait/frontends/cli/stop_signals.h"
#include "plait/frontends/cli/words.h"

namespace plait::cli {
namespace {

constexpr int kStatusFailed = 1;
constexpr int kStatusWrongCall = 2;

bool asks_for_help(const std::string& word) { return word == "--help" || word == "-h"; }

void print_help(Words words) {
  std::erase_if(words, asks_for_help);
  std::span<const std::string> rest = words;
  print(words.empty() ? overview() : help_for(take_command(rest)));
}

void dispatch(const Words& words) {
  if (words.empty()) fail_usage("a command is missing: ", join(command_names(), ", "), "; see 'plait --help'");
  std::span<const std::string> rest = words;
  if (words[0] == "--complete") {
    for (const std::string& word : completions(rest.subspan(1))) print(word + "\n");
  } else if (words[0] == "--version") {
    print("plait " PLAIT_VERSION "\n");
  } else if (words[0] == "help") {
    print_help({words.begin() + 1, words.end()});
  } else if (std::ranges::any_of(words, asks_for_help)) {
    print_help(words);
  } else {
    const Command command = take_command(rest);
    command.action(Arguments(command.syntax, rest));
  }
}

int give_up(std::string_view cause, int status) {
  print_aside("plait: " + printable(cause) + "\n");
  return status;
}

}  // namespace
}  // namespace plait::cli

int main(int argc, char** argv) {
  using namespace plait::cli;
  // A closed pipe or a limit on the size of files is then an error with a message, like a full disk.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    watch_stop_signals();
    dispatch({argv + 1, argv + argc});
    return 0;
  } catch (const UsageError& error) {
    return give_up(error.what(), kStatusWrongCall);
  } catch (const std::bad_alloc&) {
    return give_up("out of memory", kStatusFailed);
  } catch (const std::exception& error) {
    return give_up(error.what(), kStatusFailed);
  }
}
