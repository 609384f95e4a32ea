"""Several processes on one card: its total, and a rank's memory on another rank's card."""

import pytest
from trace_files import Trace, python_frame, write_run

from harness import MIB, report_of, truepeak

CONTEXT = 64 * MIB


def take(trace, ordinal, size_mib, line):
    block = {"address": line << 32, "size_bytes": size_mib * MIB, "ordinal": ordinal}
    return trace.event(trace.stack(python_frame("/train.py", line, "main")), cuda_allocate=block)


def rank(number, cards, *, loaded_mib=0, peak_ns=5000):
    """It trains on the first of its cards, with a spike of 200 MiB, and loads onto the second."""
    trace = Trace(100 + number, rank=number)
    for ordinal, uuid in enumerate(cards):
        trace.event(cuda_device={"ordinal": ordinal, "uuid": uuid})
        trace.event(device_sample={"ordinal": ordinal, "process_bytes": CONTEXT})
    if loaded_mib:
        take(trace, 1, loaded_mib, line=7)
    take(trace.begin().at(peak_ns), 0, 200, line=9)
    return trace.at(peak_ns + 500).event(cuda_free={"address": 9 << 32}).end().finish(time_ns=9000)


@pytest.fixture
def loaded_on_card_a(tmp_path):
    return write_run(tmp_path / "run", rank(0, ["A"]), rank(1, ["B", "A"], loaded_mib=70))


@pytest.mark.parametrize("form", ["text", "html"])
def test_the_answer_has_the_cards_total_and_the_line_that_took_anothers_card(
    loaded_on_card_a, form
):
    text = truepeak("report", loaded_on_card_a, "--format", form).stdout

    assert (
        "card total 270.0 MiB of cuda0.used at one moment, over 2 processes on rank 0's card;"
        " 398.0 MiB (sampled) in nvidia-smi"
    ) in text
    assert (
        "rank 1 took a context and 70.0 MiB of cuda1.used on rank 0's card,"
        " all from train.py:7  main"
    ) in text


def test_json_has_each_card_and_who_is_misplaced(loaded_on_card_a):
    job = report_of(loaded_on_card_a)["job"]

    cards = {card["uuid"]: card for card in job["hosts"][0]["cards"]}
    assert {uuid: card["process_count"] for uuid, card in cards.items()} == {"A": 2, "B": 1}
    assert cards["A"]["peaks"] == {
        "cuda.used": 270 * MIB,
        "cuda.reserved": 0,
        "cuda.driver": 270 * MIB,
        "cuda.process": 270 * MIB + 2 * CONTEXT,
    }
    assert cards["A"]["accuracy"]["cuda.used"] == "exact"
    (misplaced,) = job["misplaced"]
    assert [misplaced[key] for key in ("rank", "ordinal", "uuid", "owner_rank")] == [1, 1, "A", 0]


def test_ranks_with_a_card_each_get_neither_line(tmp_path):
    text = truepeak("report", write_run(tmp_path, rank(0, ["A"]), rank(1, ["B"]))).stdout

    assert "nvidia-smi showed" in text and "card" not in text


@pytest.mark.parametrize(("peak_ns", "total_mib"), [(5200, 400), (7000, 200)])
def test_ranks_that_share_a_card_add_up_only_while_their_peaks_overlap(
    tmp_path, peak_ns, total_mib
):
    run = write_run(tmp_path, rank(0, ["A"]), rank(1, ["A"], peak_ns=peak_ns))

    text = truepeak("report", run).stdout

    assert f"card total {total_mib}.0 MiB of cuda0.used" in text and "took a context" not in text


def test_reduce_keeps_a_cards_total_but_one_summary_of_several_is_approximate(
    loaded_on_card_a, tmp_path
):
    reduced = tmp_path / "reduced"
    assert truepeak("reduce", loaded_on_card_a, "-o", reduced).returncode == 0
    assert report_of(reduced)["job"] == report_of(loaded_on_card_a)["job"]

    mixed = report_of(reduced / "node1-100-0.trace", loaded_on_card_a / "node1-101-0.trace")
    assert mixed["job"]["hosts"][0]["cards"][0]["accuracy"]["cuda.used"] == "approximate"
