"""The cause of each program in wrong.c, and whether a report gives it."""
import re

TAGS = ["tag 17", "tag 19"]
COMMUNICATOR = ["waits on", "sent (its|the) message on"]
CYCLE = ["wait for each other"]
SIZES = ["different (sizes|counts|amounts)|another (size|count|amount)"]
OTHER_COMMUNICATOR = ["(different|another) communicator"]

# The ranks, and the expressions that the first finding must match. It must also name the program's line.
CAUSES = {
    "tag_then_finalize": (2, TAGS),
    "tag_then_barrier": (2, TAGS),
    "tag_of_large_message": (2, TAGS),
    "tag_nonblocking": (2, TAGS),
    "tag_synchronous": (2, TAGS),
    "tag_in_exchange": (2, TAGS),
    "tag_probed": (2, TAGS),
    "tag_polled": (2, TAGS),
    "tag_among_many": (2, TAGS),
    "tag_for_any_source": (3, [*TAGS, "rank 2"]),
    "tag_persistent": (2, TAGS),
    "communicator_then_finalize": (2, COMMUNICATOR),
    "communicator_freed_by_sender": (2, COMMUNICATOR),
    "communicator_of_large_message": (2, COMMUNICATOR),
    "wrong_destination": (3, ["to rank 2", "from rank 0"]),
    "wrong_source": (3, ["from rank 2", "rank 0 sent"]),
    "missing_send": (2, ["from rank 0", "sent (it )?(no|nothing)"]),
    "missing_receive": (2, ["to rank 1", "no receive|without receiving"]),
    "one_send_too_few": (2, ["from rank 0", "7 messages"]),

    "both_receive_first": (2, [*CYCLE, "receive from rank 0", "receive from rank 1"]),
    "both_send_first": (2, [*CYCLE, "send before they receive"]),
    "synchronous_ring": (3, [*CYCLE, "send before they receive"]),
    "receive_from_itself": (2, ["rank 1 waits for itself"]),
    "barrier_before_send": (2, [*CYCLE, "MPI_Barrier", "receive from rank 0"]),
    "wait_before_send": (2, [*CYCLE, "receive from rank 0", "receive from rank 1"]),
    "tags_out_of_order": (2, TAGS),

    "open_wildcard": (2, ["MPI_ANY_SOURCE", "MPI_Irecv", "took|taken"]),
    "wildcard_race": (3, ["MPI_ANY_SOURCE", "took|taken"]),
    "any_tag_first": (2, ["MPI_ANY_TAG", "took|taken"]),
    "forgotten_receive": (2, ["MPI_Irecv", "took|taken"]),

    "send_never_started": (2, ["MPI_Start", "MPI_Send_init"]),
    "receive_never_started": (2, ["MPI_Start", "MPI_Recv_init"]),
    "not_started_again": (2, ["MPI_Start", "MPI_Send_init"]),
    "freed_and_never_started": (2, ["MPI_Start", "MPI_Send_init"]),
    "wait_for_freed_request": (2, ["MPI_Wait", "freed|MPI_ERR_REQUEST"]),
    "freed_receive_takes_it": (2, ["freed", "took|taken"]),
    "cancelled_receive": (2, ["cancelled"]),
    "start_of_null_request": (2, ["MPI_Start", "MPI_ERR_REQUEST"]),
    "start_of_plain_request": (2, ["MPI_Start", "MPI_ERR_REQUEST"]),

    "barrier_against_broadcast": (2, ["called MPI_Barrier", "called MPI_Bcast"]),
    "reduce_against_allreduce": (3, ["called MPI_Reduce", "called MPI_Allreduce"]),
    "roots_of_broadcast": (2, ["root 0", "root 1"]),
    "roots_of_gather": (2, ["root 0", "root 1"]),
    "collective_skipped": (3, ["rank 1", "(never called|without calling|skipped) MPI_Allreduce"]),
    "split_skipped": (3, ["called MPI_Barrier", "called MPI_Comm_split"]),
    "empty_broadcast": (3, [*SIZES, "MPI_Bcast"]),
    "short_broadcast": (3, [*SIZES, "MPI_Bcast"]),
    "counts_of_allreduce": (3, [*SIZES, "MPI_Allreduce"]),
    "types_of_allreduce": (3, ["MPI_DOUBLE", "MPI_INT", "MPI_Allreduce"]),
    "counts_of_reduce": (3, [*SIZES, "MPI_Reduce"]),
    "counts_of_gather": (3, [*SIZES, "MPI_Gather"]),
    "types_of_scatter": (3, ["MPI_CHAR", "MPI_INT", "MPI_Scatter"]),
    "counts_of_alltoall": (2, [*SIZES, "MPI_Alltoall"]),
    "counts_nonblocking": (2, [*SIZES, "MPI_Ibcast"]),
    "collective_on_two_communicators": (3, [*OTHER_COMMUNICATOR, "MPI_Allreduce"]),
    "communicators_in_another_order": (2, [*OTHER_COMMUNICATOR, "MPI_Barrier"]),
    "blocking_against_nonblocking": (2, ["called MPI_Barrier", "called MPI_Ibarrier"]),
    "operations_differ": (3, ["MPI_MAX", "MPI_SUM"]),
    "early_roots_differ": (2, ["disagree"]),

    "buffer_too_small": (2, ["MPI_Recv", "MPI_ERR_TRUNCATE"]),
    "type_too_small": (2, ["MPI_Wait", "MPI_ERR_TRUNCATE"]),
    "rank_out_of_range": (2, ["MPI_Send", "MPI_ERR_RANK"]),
    "negative_tag": (2, ["MPI_Send", "MPI_ERR_TAG"]),
    "negative_count": (2, ["MPI_Recv", "MPI_ERR_COUNT"]),
    "null_buffer": (2, ["MPI_Send", "MPI_ERR_BUFFER"]),
    "null_communicator": (2, ["MPI_Comm_size", "MPI_ERR_COMM"]),
    "freed_communicator": (2, ["MPI_Barrier", "MPI_ERR_COMM"]),
    "null_type": (2, ["MPI_Bcast", "MPI_ERR_TYPE"]),
    "uncommitted_type": (2, ["MPI_Send", "MPI_ERR_TYPE"]),
    "null_operation": (2, ["MPI_Allreduce", "MPI_ERR_OP"]),
    "operation_for_another_type": (2, ["MPI_Allreduce", "MPI_ERR_OP"]),
    "root_out_of_range": (2, ["MPI_Bcast", "MPI_ERR_ROOT"]),
    "no_buffer_attached": (2, ["MPI_Bsend", "MPI_ERR_BUFFER"]),
    "grid_too_large": (2, ["MPI_Cart_create", "MPI_ERR_(ARG|DIMS|TOPOLOGY)"]),
    "group_member_out_of_range": (2, ["MPI_Group_incl", "MPI_ERR_RANK"]),

    "before_init": (2, ["MPI_Barrier", "before MPI_Init"]),
    "after_finalize": (2, ["MPI_Barrier", "after MPI_Finalize"]),
    "init_twice": (2, ["MPI_Init", "twice|second time"]),
    "communicators_leak": (2, ["MPI_Comm_dup", "MPI_Comm_free"]),
    "requests_leak": (2, ["MPI_Irecv", "MPI_Wait"]),
    "message_never_received": (2, ["never received", "tag 17"]),

    "fence_skipped": (3, ["rank 1", "MPI_Win_fence", "skipped|too few"]),
    "put_outside_epoch": (2, ["MPI_Put", "MPI_ERR_RMA_SYNC"]),
    "put_to_no_rank": (2, ["MPI_Put", "MPI_ERR_RANK"]),
    "unlock_without_lock": (2, ["MPI_Win_unlock", "MPI_ERR_RMA_SYNC"]),
    "lock_never_released": (2, ["locked by rank 0"]),
    "window_freed_by_one": (2, ["rank 1", "(never called|without calling|skipped) MPI_Win_free"]),
    "exposure_never_accessed": (2, ["MPI_Win_wait", "MPI_Win_(start|complete)"]),
    "file_opened_by_one": (2, ["rank 1", "(never called|without calling|skipped) MPI_File_open"]),
    "file_resized_by_one": (2, ["MPI_File_set_size", "MPI_Barrier"]),
}

MACHINE_KINDS = {"node-silent", "network-stall", "slow-network", "node-differs", "io-stall"}
BUSY_MACHINE_KINDS = {"cpu-contended", "cpu-throttled", "cpu-oversubscribed", "memory-pressure"}


def words_of(finding):
    return " ".join([finding["title"], finding["summary"], finding["where"], *finding["evidence"], finding["advice"]])


def what_is_lacking(name, report):
    """Empty if the first finding gives the cause. A mistake that the job survives is a note, and may follow a true one
    on how busy the machine was."""
    findings = [finding for finding in report["findings"] if finding["kind"] not in BUSY_MACHINE_KINDS]
    words = words_of(findings[0]) if findings else ""
    return [wanted for wanted in [*CAUSES[name][1], r"wrong\.c:\d+"] if not re.search(wanted, words, re.I)]


def blames_the_machine(report):
    return bool(report["exclude"]) or any(finding["kind"] in MACHINE_KINDS for finding in report["findings"])
