// Detects that a rank died of an MPI call that failed, and why it did.

#include <algorithm>
#include <iterator>
#include <string_view>

#include "diagnose/hangs/observe.h"
#include "diagnose/hangs/rules.h"
#include "diagnose/mistakes/mistakes.h"

namespace mpiwatch {
namespace {

// "MPI_Send" for each of the names that the libraries give it. Empty for
// another function.
std::string StandardName(std::string_view function) {
  for (const std::string_view prefix : {"MPI_", "PMPI_", "internal_"}) {
    if (function.starts_with(prefix))
      return "MPI_" + std::string(function.substr(prefix.size()));
  }
  return "";
}

// The outermost call is the program's. MPI may make others inside it.
std::string CallInStack(const Stack* stack) {
  std::string call;
  if (stack == nullptr) return call;
  for (const Frame& frame : stack->frames) {
    if (frame.runtime && !frame.function.starts_with("internal_") &&
        !StandardName(frame.function).empty())
      call = StandardName(frame.function);
  }
  return call;
}

std::optional<PlacedOperation> FindLongerMessage(const Roster& roster, int rank,
                                                 const Operation& receive) {
  if (receive.kind != OperationKind::kReceive) return std::nullopt;
  for (const int from : receive.peer == kAnyPeer
                            ? roster.MembersOf(receive.comm)
                            : std::span<const int>(&receive.peer, 1)) {
    if (!roster.Has(from) || LastStandstill(roster[from]) == nullptr) continue;
    for (const SentMessage& sent : roster.TrafficWith(from, rank).last_sent) {
      if (sent.comm == receive.comm && sent.bytes > receive.bytes &&
          (receive.tag == kAnyTag || sent.tag == receive.tag))
        return PlaceOperation(roster, from, AsSend(sent, rank));
    }
  }
  return std::nullopt;
}

void ExplainByWait(const Roster& roster, int rank, const Wait& wait,
                   FailedCallFigures& figures) {
  const std::string& error_class = figures.error.error_class;
  const bool truncated = error_class == "MPI_ERR_TRUNCATE";
  const bool vague =
      IsVague(figures.error) || error_class == "MPI_ERR_IN_STATUS";
  if (wait.operations.size() == 1 &&
      wait.operations[0].kind == OperationKind::kReceive && truncated)
    figures.operation = ObserveOperation(roster, wait.operations[0]);
  if (!truncated && !vague) return;
  for (const Operation& operation : wait.operations) {
    // The receiving half of an exchange has no size.
    if (!figures.longer_message && (truncated || operation.bytes > 0))
      figures.longer_message = FindLongerMessage(roster, rank, operation);
    if (operation.kind != OperationKind::kCollective || figures.mismatch)
      continue;
    if (const std::optional<Mismatch> mismatch = FindMismatch(
            roster, operation.comm, operation.sequence, Difference::kSize))
      figures.mismatch = DetectMismatch(roster, *mismatch);
  }
}

}  // namespace

std::optional<FailedCallFigures> DetectFailedCall(const Roster& roster,
                                                  const BlamedRanks& culprits,
                                                  int first) {
  const Member& member = roster[first];
  const Ending& ending = *member.record->ending;
  const Stack* stack = FindStack(*member.node, ending.stack);
  const Wait* wait = WaitOf(member);
  FailedCallFigures figures = {.culprits = culprits,
                               .failed = {first, CallInStack(stack)},
                               .phase = member.record->phase,
                               .at_s = ending.at_s,
                               .error = ending.mpi_error.value_or(MpiError())};
  const bool exited = ending.kind == EndKind::kExit && ending.code != 0;
  const bool crashed = ending.kind == EndKind::kFault && ending.code != 0;
  // Calls before MPI_Init are not recorded, so only the stack shows them.
  const bool too_early = exited && figures.phase == Phase::kBeforeInit &&
                         !figures.failed.call.empty();
  const bool freed = wait != nullptr && wait->freed.has_value();
  if (member.node->tasks || ending.out_of_memory ||
      !(ending.mpi_error || too_early || (crashed && freed)))
    return std::nullopt;

  if (exited) figures.exit_status = ending.code;
  if (crashed) figures.signal = ending.code;
  if (figures.failed.call.empty())
    figures.failed.call = StandardName(figures.error.function);
  if (const Frame* own = stack != nullptr ? OwnFrame(*stack) : nullptr)
    figures.failed.place = *own;
  if (freed)
    figures.freed_request = PlaceOperation(roster, first, *wait->freed);
  if (wait != nullptr) ExplainByWait(roster, first, *wait, figures);
  if (figures.mismatch) {
    std::vector<int> ranks;
    std::ranges::set_union(culprits.ranks, figures.mismatch->culprits.ranks,
                           std::back_inserter(ranks));
    figures.culprits = Blame(roster, std::move(ranks));
  }
  figures.stack = culprits.stack;
  figures.culprits.stack.clear();
  for (const Pile& pile : member.record->piles) {
    const HeldPile held = ObservePile(member, pile);
    if (IsVague(figures.error) && held.maker.call == figures.failed.call)
      figures.pile = held;
  }
  return figures;
}

}  // namespace mpiwatch
