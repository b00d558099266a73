#include <algorithm>
#include <csignal>

#include "plait/frontends/cli/arguments/flags.h"
#include "plait/frontends/cli/commands/commands.h"
#include "plait/frontends/cli/terminal/console.h"
#include "plait/frontends/cli/terminal/stop_signals.h"
#include "plait/frontends/cli/terminal/words.h"
#include "plait/frontends/mpi/cluster.h"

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

/// Under a launcher, the ranks of `run` and `train` work together, and only rank 0 prints. Other commands get null.
std::shared_ptr<Cluster> cluster_for(const Words& words) {
  if (words.empty() || (words[0] != "run" && words[0] != "train")) return nullptr;
  std::shared_ptr<Cluster> cluster = join_cluster();
  mute_console(cluster_rank() > 0);
  return cluster;
}

int report_failure(Cluster* cluster, std::string_view cause, int status) {
  if (cluster != nullptr && !cluster->should_report_failure()) return status;
  mute_console(false);
  const std::string rank = cluster != nullptr && cluster->rank() > 0 ? text("rank ", cluster->rank(), ": ") : "";
  print_error(text(rank, cause));
  return status;
}

}  // namespace
}  // namespace plait::cli

int main(int argc, char** argv) {
  using namespace plait::cli;
  // A closed pipe or a limit on the size of files is then an error with a message, like a full disk.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  plait::Setting::spell_with(as_flag);
  std::shared_ptr<plait::Cluster> cluster;
  try {
    watch_stop_signals();  // This must come before MPI starts its threads.
    const Words words(argv + 1, argv + argc);
    cluster = cluster_for(words);
    dispatch(words);
    return 0;
  } catch (const UsageError& error) {
    return report_failure(cluster.get(), error.what(), kStatusWrongCall);
  } catch (const std::bad_alloc&) {
    return report_failure(cluster.get(), "out of memory", kStatusFailed);
  } catch (const std::exception& error) {
    return report_failure(cluster.get(), error.what(), kStatusFailed);
  }
}
