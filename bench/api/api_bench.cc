// What the API's calls cost in a watched rank, beside one reading of the clock.
// Run it as it is: it starts MPI by itself, as a job of one rank.

#include <benchmark/benchmark.h>
#include <mpi.h>
#include <mpiwatch/mpiwatch.h>

#include <chrono>

namespace {

template <typename Call>
void Time(benchmark::State& state, Call call) {
  for ([[maybe_unused]] auto step : state) call();
}

void Region(const char* name) {
  mpiwatch_region_begin(name);
  mpiwatch_region_end();
}

BENCHMARK_CAPTURE(Time, read_the_clock, [] {
  benchmark::DoNotOptimize(std::chrono::steady_clock::now());
});
BENCHMARK_CAPTURE(Time, region, [] { Region("solve"); });
BENCHMARK_CAPTURE(Time, region_with_a_long_name,
                  [] { Region("assemble the stiffness matrix of a level"); });
BENCHMARK_CAPTURE(Time, progress, [] { mpiwatch_progress(); });
BENCHMARK_CAPTURE(Time, set_and_restore_timeout,
                  [] { mpiwatch_set_timeout(mpiwatch_set_timeout(600)); });
BENCHMARK_CAPTURE(Time, verdict, [] { mpiwatch_verdict(nullptr, 0); });

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  MPI_Init(&argc, &argv);
  const bool watched = mpiwatch_request_report(nullptr, 0) > 0;
  benchmark::AddCustomContext("watched", watched ? "yes" : "no");
  benchmark::RunSpecifiedBenchmarks();
  return MPI_Finalize();
}
