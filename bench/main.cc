#include <algorithm>
#include <boost/program_options.hpp>
#include <chrono>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <numeric>

#include "peak.h"
#include "workloads.h"

namespace plait::bench {
namespace {

namespace po = boost::program_options;

/// The seconds of each call, in rising order, after two calls to warm up: at least three, and enough to fill `budget`.
std::vector<double> time_calls(const std::function<void()>& job, double budget) {
  job();
  job();
  std::vector<double> times;
  for (double total = 0; times.size() < 3 || total < budget; total += times.back()) {
    const auto start = std::chrono::steady_clock::now();
    job();
    times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times;
}

double median(const std::vector<double>& sorted) {
  return std::midpoint(sorted[(sorted.size() - 1) / 2], sorted[sorted.size() / 2]);
}

void print_peak(int threads, double budget) {
  Team team(threads);
  double flops = 0;
  const double seconds = median(time_calls([&] { flops = saturate_fma_units(team); }, budget));
  std::cout << R"({"peak_gflops": )" << 1e-9 * flops / seconds << R"(, "threads": )" << team.size() << "}\n";
}

double peak_megabytes() {
  std::ifstream status("/proc/self/status");
  double kibibytes = 0;
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  status >> kibibytes;
  return kibibytes * 1024 / 1e6;
}

void print_timing(const std::string& workload, const Examples& digits, const Execution& execution, double budget) {
  std::ofstream("/proc/self/clear_refs") << 5;  // This resets the peak to the memory now in use.
  const double idle = peak_megabytes();
  const Job job = make_job(workload, digits, execution);
  const double ms = 1e3 * median(time_calls(job.run, budget)) / static_cast<double>(job.steps);
  std::cout << R"({"workload": )" << std::quoted(workload) << R"(, "peer": "plait", "ms": )" << ms << R"(, "gflop": )"
            << 1e-9 * job.flops << R"(, "mb": )" << peak_megabytes() - idle << "}\n"
            << std::flush;
  if (execution.profile) std::cerr << *execution.profile;
}

int run(int argc, char** argv) {
  std::vector<std::string> workloads;
  std::string data = "/usr/share/datasets/fashion-mnist";
  double seconds = 1.5;
  Execution execution;
  po::options_description options(
      "plait-bench [WORKLOAD...]: a JSON line for each, with the ms of an evaluation or a step");
  options.add_options()                                                                           //
      ("workload", po::value(&workloads), "a name or a specification; by default, all named")     //
      ("data", po::value(&data)->default_value(data), "a folder of MNIST-style IDX files")        //
      ("seconds", po::value(&seconds)->default_value(seconds), "the time to spend on each line")  //
      ("threads", po::value(&execution.threads), "by default, all")                               //
      ("tile-rows", po::value(&execution.tile_rows), "by default, what fits the cache")           //
      ("disable", po::value(&execution.disabled), "a kernel or a rewrite rule to rule out")       //
      ("peer", po::value<std::vector<std::string>>(), "accepted as the peers accept it")          //
      ("profile", "print where the time goes, on standard error")                                 //
      ("peak", "measure the processor's float32 FMA peak instead")                                //
      ("help", "print this");
  po::variables_map given;
  po::store(po::command_line_parser(argc, argv)
                .options(options)
                .positional(po::positional_options_description().add("workload", -1))
                .run(),
            given);
  po::notify(given);

  if (given.contains("help")) {
    std::cout << options;
  } else if (given.contains("peak")) {
    print_peak(execution.threads, seconds);
  } else {
    if (workloads.empty()) {
      for (const auto& [name, specification] : named_workloads()) workloads.push_back(name);
    }
    const Dataset digits = read_dataset(data, {.label_use = LabelUse::required, .parts = Parts::train});
    for (const std::string& workload : workloads) {
      if (given.contains("profile")) execution.profile = std::make_shared<Profile>();
      print_timing(workload, digits.train, execution, seconds);
    }
  }
  return 0;
}

}  // namespace
}  // namespace plait::bench

int main(int argc, char** argv) {
  try {
    return plait::bench::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "plait-bench: " << error.what() << '\n';
    return dynamic_cast<const boost::program_options::error*>(&error) != nullptr ? 2 : 1;
  }
}
