// What the library adds to each family of calls. Run it with the library
// preloaded: each benchmark alternates between the wrapped calls and the MPI
// library's own, and reports the best batch of each, which is what repeats.

#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <dlfcn.h>
#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "benchmark/benchmark.h"

namespace {

constexpr int kCallsInBatch = 1000;
constexpr int kMany = 10000;

int rank;
int size;
int batches = 100;
void* real_mpi;

template <typename Function>
Function* Choose(bool watched, Function* wrapper, const char* name) {
  return watched ? wrapper : reinterpret_cast<Function*>(dlsym(real_mpi, name));
}

// Declares a local `name` that is the wrapper or the real function.
#define USE(name) const auto name = Choose(watched, &MPI_##name, "MPI_" #name)

// `make(watched)` gives the operation to time.
template <typename Make>
void Compare(benchmark::State& state, Make make) {
  double best[2] = {1e18, 1e18};
  for (auto unused : state) {
    for (const bool watched : {false, true}) {
      auto operation = make(watched);
      const auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < kCallsInBatch; ++i) operation();
      const std::chrono::duration<double, std::nano> taken =
          std::chrono::steady_clock::now() - start;
      best[watched] = std::min(best[watched], taken.count() / kCallsInBatch);
    }
  }
  const auto mean = benchmark::Counter::kAvgThreads;
  state.counters["bare_ns"] = {best[0], mean};
  state.counters["added_ns"] = {best[1] - best[0], mean};
  state.counters["ratio"] = {best[1] / best[0], mean};
}

int Next() { return (rank + 1) % size; }
int Previous() { return (rank + size - 1) % size; }

auto MakeExchange(MPI_Comm comm, int to, int from, int tag) {
  return [=](bool watched) {
    USE(Irecv);
    USE(Isend);
    USE(Waitall);
    return [=] {
      double in = 0;
      const double out = 1;
      MPI_Request requests[2];
      Irecv(&in, 1, MPI_DOUBLE, from, tag, comm, &requests[0]);
      Isend(&out, 1, MPI_DOUBLE, to, tag, comm, &requests[1]);
      Waitall(2, requests, MPI_STATUSES_IGNORE);
    };
  };
}

void Reduction(benchmark::State& state) {
  Compare(state, [](bool watched) {
    USE(Allreduce);
    return [=, in = 1.0, out = 0.0]() mutable {
      Allreduce(&in, &out, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    };
  });
}

void BarrierOn(benchmark::State& state, const std::vector<MPI_Comm>& comms) {
  Compare(state, [&](bool watched) {
    USE(Barrier);
    return [&comms, Barrier, next = size_t{0}]() mutable {
      Barrier(comms[next]);
      next = next + 7 < comms.size() ? next + 7 : 0;
    };
  });
}

void Synchronization(benchmark::State& state) {
  BarrierOn(state, {MPI_COMM_WORLD});
}

void NonblockingCollective(benchmark::State& state) {
  Compare(state, [](bool watched) {
    USE(Ibarrier);
    USE(Wait);
    return [=] {
      MPI_Request request;
      Ibarrier(MPI_COMM_WORLD, &request);
      Wait(&request, MPI_STATUS_IGNORE);
    };
  });
}

void BlockingExchange(benchmark::State& state) {
  Compare(state, [](bool watched) {
    USE(Sendrecv);
    return [=, in = 0]() mutable {
      Sendrecv(&rank, 1, MPI_INT, Next(), 0, &in, 1, MPI_INT, Previous(), 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    };
  });
}

void Exchange(benchmark::State& state) {
  Compare(state, MakeExchange(MPI_COMM_WORLD, Next(), Previous(), 0));
}

void WildcardExchange(benchmark::State& state) {
  Compare(state, MakeExchange(MPI_COMM_WORLD, Next(), MPI_ANY_SOURCE, 1));
}

void ThreadedExchange(benchmark::State& state) {
  Compare(state, MakeExchange(MPI_COMM_SELF, 0, 0, state.thread_index()));
}

void PersistentExchange(benchmark::State& state) {
  int in = 0;
  MPI_Request requests[2];
  MPI_Recv_init(&in, 1, MPI_INT, Previous(), 2, MPI_COMM_WORLD, &requests[0]);
  MPI_Send_init(&rank, 1, MPI_INT, Next(), 2, MPI_COMM_WORLD, &requests[1]);
  Compare(state, [&](bool watched) {
    USE(Startall);
    USE(Waitall);
    return [=, &requests] {
      Startall(2, requests);
      Waitall(2, requests, MPI_STATUSES_IGNORE);
    };
  });
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

void FailedProbe(benchmark::State& state) {
  Compare(state, [](bool watched) {
    USE(Iprobe);
    return [=, found = 0]() mutable {
      Iprobe(MPI_ANY_SOURCE, 99, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    };
  });
}

// Receives that nothing matches.
class OpenRequests {
 public:
  explicit OpenRequests(int count) : requests(count) {
    MPI_Comm_dup(MPI_COMM_SELF, &comm_);
    for (MPI_Request& request : requests)
      MPI_Irecv(nullptr, 0, MPI_INT, 0, 5, comm_, &request);
  }
  ~OpenRequests() {
    for (MPI_Request& request : requests) MPI_Cancel(&request);
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(),
                MPI_STATUSES_IGNORE);
    MPI_Comm_free(&comm_);
  }
  std::vector<MPI_Request> requests;

 private:
  MPI_Comm comm_;
};

void FailedTest(benchmark::State& state) {
  OpenRequests open(1);
  Compare(state, [&](bool watched) {
    USE(Test);
    return [Test, request = open.requests.data(), done = 0]() mutable {
      Test(request, &done, MPI_STATUS_IGNORE);
    };
  });
}

void ExchangeBesideManyRequests(benchmark::State& state) {
  const OpenRequests open(kMany);
  Exchange(state);
}

void BarrierOnManyCommunicators(benchmark::State& state) {
  std::vector<MPI_Comm> comms;
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  // MPICH has room for about 2,000.
  for (MPI_Comm comm; comms.size() < kMany &&
                      MPI_Comm_dup(MPI_COMM_SELF, &comm) == MPI_SUCCESS;)
    comms.push_back(comm);
  BarrierOn(state, comms);
  state.counters["communicators"] = static_cast<double>(comms.size());
  for (MPI_Comm& comm : comms) MPI_Comm_free(&comm);
}

void SplitAndFree(benchmark::State& state) {
  Compare(state, [](bool watched) {
    USE(Comm_split);
    USE(Comm_free);
    return [=] {
      MPI_Comm comm;
      Comm_split(MPI_COMM_WORLD, 0, rank, &comm);
      Comm_free(&comm);
    };
  });
}

void PutAndFlush(benchmark::State& state) {
  MPI_Win window;
  int* base = nullptr;
  MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base,
                   &window);
  MPI_Win_lock_all(0, window);
  Compare(state, [&](bool watched) {
    USE(Put);
    USE(Win_flush);
    return [=] {
      Put(&rank, 1, MPI_INT, rank, 0, 1, MPI_INT, window);
      Win_flush(rank, window);
    };
  });
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

void FileRead(benchmark::State& state) {
  MPI_File file;
  const std::string name = "calls." + std::to_string(rank) + ".tmp";
  MPI_File_open(MPI_COMM_SELF, name.c_str(),
                MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                MPI_INFO_NULL, &file);
  MPI_File_write(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
  Compare(state, [&](bool watched) {
    USE(File_read_at);
    return [=, in = 0]() mutable {
      File_read_at(file, 0, &in, 1, MPI_INT, MPI_STATUS_IGNORE);
    };
  });
  MPI_File_close(&file);
}

struct Silent : benchmark::BenchmarkReporter {
  bool ReportContext(const Context&) override { return true; }
  void ReportRuns(const std::vector<Run>&) override {}
};

// Every rank must make the same calls, so the number of batches is fixed.
#define REGISTER(name) \
  benchmark::RegisterBenchmark(#name, name)->Iterations(batches)

void RegisterAll(bool threads) {
  if (threads) {
    REGISTER(ThreadedExchange)->Threads(2);
    return;
  }
  REGISTER(Reduction);
  REGISTER(Synchronization);
  REGISTER(NonblockingCollective);
  REGISTER(BlockingExchange);
  REGISTER(Exchange);
  REGISTER(WildcardExchange);
  REGISTER(PersistentExchange);
  REGISTER(FailedProbe);
  REGISTER(FailedTest);
  REGISTER(PutAndFlush);
  REGISTER(FileRead)->Iterations(batches / 5 + 1);
  REGISTER(SplitAndFree)->Iterations(batches / 20 + 1);
  REGISTER(ExchangeBesideManyRequests);
  REGISTER(BarrierOnManyCommunicators);
}

}  // namespace

// calls [--benchmark_...] [BATCHES [threads]]
int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (argc > 1) batches = std::max(1, std::atoi(argv[1]));
  const bool threads = argc > 2;
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr,
                  threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  // No wrapper has this name, so it leads to the MPI library.
  Dl_info library = {};
  dladdr(dlsym(RTLD_DEFAULT, "MPI_Get_version"), &library);
  real_mpi = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (dlsym(real_mpi, "MPI_Barrier") == dlsym(RTLD_DEFAULT, "MPI_Barrier")) {
    std::fputs(
        "calls: preload libmpiwatch.so, or there is nothing to compare\n",
        stderr);
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  RegisterAll(threads);
  Silent silent;
  benchmark::RunSpecifiedBenchmarks(rank == 0 ? nullptr : &silent);
  MPI_Finalize();
}
