"""Planted jobs of many ranks."""

from trace_files import PROCESS, Frame, message, read_frames


def variables(**values):
    """As a trace holds them."""
    return [f"{name}={value}" for name, value in values.items()]


def clone_ranks(source, folder, ranks, per_host=8):
    """Copies one trace for each rank of a job, and gives each host a folder of its own."""
    first, *rest = read_frames(source)
    body = b"".join(frame.encode() for frame in rest)
    process = message("Process")
    process.ParseFromString(first.content)
    for rank in range(ranks):
        process.host = f"node{rank // per_host:04}"
        process.pid, process.parent_pid, process.sequence = 1000 + rank, 1, 0
        process.environment[:] = variables(RANK=rank, WORLD_SIZE=ranks)
        path = folder / process.host / f"{process.host}-{process.pid}-0.trace"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(Frame(PROCESS, process.SerializeToString()).encode() + body)
    return folder


def spread_of(report, phase=None, series="host.heap"):
    """Min, median, max and the worst rank."""
    (found,) = [
        s for s in report["ranks"]["spread"] if (s["phase"], s["series"]) == (phase, series)
    ]
    return found["min"], found["median"], found["max"], found["worst_rank"]


def steps_by_rank(report):
    return {p["rank"]: p["steps"] for p in report["processes"] if p["steps"]}
