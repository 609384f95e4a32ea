"""host.mapped and host.shared follow the program's own mappings, page by page."""

import pytest

from harness import MIB
from programs.actor import ACTOR, FILL_BUFFERS, PAGE, levels, steps


def pages(count):
    return count * PAGE


def in_pages(process, series="host.mapped"):
    return [tuple(level / PAGE for level in step) for step in levels(process, series)]


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "mapped"
    path.write_bytes(bytes(pages(100)))
    return path


def test_a_mapping_counts_in_whole_pages_though_untouched(record):
    run = record(ACTOR, steps(f"map 0 {pages(2) + 1} rw private", f"unmap 0 0 {pages(2) + 1}"))
    assert in_pages(run.main) == [(0, 3, 3), (3, 3, 0)]
    assert run.main["peaks"]["host.heap"] == run.main["peaks"]["host.shared"] == 0
    assert run.report["series"]["host.mapped"] == {"accuracy": "exact"}


def test_munmap_releases_just_the_pages_that_it_covers(record):
    script = f"vacant 0 map_fixed 0 0 {pages(100)} rw private " + steps(
        f"unmap 0 0 {pages(10)}",
        f"unmap 0 {pages(80)} {pages(20)}",
        f"unmap 0 {pages(40)} {pages(5)}",
        f"unmap 0 {pages(40)} {pages(5)}",
        f"unmap 0 {pages(38)} {pages(10)}",
        f"unmap 0 0 {pages(200)}",
    )
    ends = [end for _, _, end in in_pages(record(ACTOR, script).main)]
    assert ends == [90, 70, 65, 65, 60, 0]


def test_mremap_swaps_the_old_size_for_the_new_in_one_move(record):
    script = f"map 0 {pages(10)} rw private " + steps(
        f"remap 0 {pages(10)} {pages(5000)}",
        f"remap 0 {pages(5000)} {pages(3)}",
        f"unmap 0 0 {pages(3)}",
    )
    assert in_pages(record(ACTOR, script).main) == [(10, 5000, 5000), (5000, 5000, 3), (3, 3, 0)]


def test_mremap_onto_another_mapping_replaces_it(record):
    script = f"map 0 {pages(10)} rw private map 1 {pages(30)} rw private " + steps(
        f"move 0 0 {pages(10)} 1 {pages(5)} {pages(12)}", f"unmap 1 0 {pages(30)}"
    )
    assert in_pages(record(ACTOR, script).main) == [(40, 40, 30), (30, 30, 0)]


def test_mremap_that_keeps_its_source_counts_both(record):
    script = f"map 0 {pages(10)} rw private vacant 1 " + steps(
        f"move_and_keep 0 0 {pages(10)} 1 0 {pages(10)}"
    )
    assert in_pages(record(ACTOR, script).main) == [(10, 20, 20)]


def test_a_fixed_mapping_replaces_what_was_there(record, file):
    script = f"open {file} vacant 0 map_fixed 0 0 {pages(20)} rw private " + steps(
        f"map_fixed 0 {pages(5)} {pages(5)} rw private",
        f"map_fixed 0 {pages(15)} {pages(10)} rw private",
        f"map_fixed 0 0 {pages(4)} - private",
        f"map_fixed 0 {pages(4)} {pages(3)} rw private_file 0",
        f"map_fixed 0 {pages(7)} {pages(2)} rw shared",
    )
    process = record(ACTOR, script).main
    assert in_pages(process) == [
        (20, 20, 20),
        (20, 25, 25),
        (25, 25, 21),
        (21, 21, 18),
        (18, 18, 16),
    ]
    assert process["peaks"]["host.shared"] == pages(2)


def test_reserved_addresses_count_only_while_they_are_accessible(record):
    script = steps(
        f"map 0 {1 << 36} - private",
        f"protect 0 {pages(10)} {pages(20)} rw",
        f"protect 0 {pages(20)} {pages(20)} r",
        f"protect 0 0 {pages(15)} -",
        f"unmap 0 0 {1 << 36}",
    )
    process = record(ACTOR, script).main
    assert in_pages(process) == [(0, 0, 0), (0, 20, 20), (20, 30, 30), (30, 30, 25), (25, 25, 0)]


def test_a_failed_call_changes_nothing(record):
    calls = [
        f"map 1 {1 << 62} rw private",
        f"map_fixed 0 1 {pages(20)} rw private",
        f"unmap 0 1 {pages(5)}",
        f"protect 0 1 {pages(5)} -",
        f"remap 0 {pages(10)} {1 << 62}",
    ]
    script = f"map 0 {pages(10)} rw private " + steps(*(f"try {call}" for call in calls))
    run = record(ACTOR, script)
    assert run.stdout.count("failed") == len(calls)
    assert in_pages(run.main) == [(10, 10, 10)] * len(calls)


@pytest.mark.parametrize(
    ("mapping", "mapped", "shared"),
    [
        ("r private", 8, 0),
        ("rw shared", 0, 8),
        ("r shared", 0, 0),
        ("rw shared_file 0", 0, 8),
        ("r shared_file 0", 0, 0),
        ("rw private_file 0", 0, 0),
    ],
)
def test_backing_and_protection_decide_the_series(record, file, mapping, mapped, shared):
    script = f"open {file} " + steps(f"map 0 {pages(8)} {mapping} unmap 0 0 {pages(8)}")
    process = record(ACTOR, script).main
    assert in_pages(process) == [(0, mapped, 0)]
    assert in_pages(process, "host.shared") == [(0, shared, 0)]


def test_dev_zero_is_anonymous_memory(record):
    script = f"open /dev/zero map 0 {pages(3)} rw private_file 0 map 1 {pages(5)} rw shared_file 0"
    peaks = record(ACTOR, script).main["peaks"]
    assert (peaks["host.mapped"], peaks["host.shared"]) == (pages(3), pages(5))


def test_a_shared_mapping_counts_only_while_it_is_writable(record, file):
    script = f"open {file} map 0 {pages(10)} r shared_file 0 " + steps(
        f"protect 0 0 {pages(6)} rw", f"protect 0 0 {pages(2)} r", f"unmap 0 {pages(5)} {pages(5)}"
    )
    assert in_pages(record(ACTOR, script).main, "host.shared") == [(0, 6, 6), (6, 6, 4), (4, 4, 3)]


def test_what_glibc_and_the_recorder_map_for_themselves_is_not_counted(record):
    large = f"malloc 0 {200 * MIB} realloc 0 {300 * MIB} free 0"
    script = f"workers 2 {large} on 0 {{ {large} }} on 1 {{ {FILL_BUFFERS} }}"
    peaks = record(ACTOR, script).main["peaks"]
    assert (peaks["host.mapped"], peaks["host.shared"]) == (0, 0)
    assert peaks["host.heap"] >= 300 * MIB


def test_an_address_that_one_thread_unmaps_and_another_keeps_stays_counted(record):
    race = f"""give 0 {{ repeat 8000 {{ map 0 {PAGE} r private unmap 0 0 {PAGE} }} }}
               give 1 {{ repeat 4000 {{ map 1 {PAGE} r private remap 1 {PAGE} {pages(2)}
                                        unmap 1 0 {pages(2)} }} }}
               give 2 {{ repeat 8000 {{ map 2 {PAGE} r private }} }}
               join 0 join 1 join 2"""
    ((_, peak, end),) = in_pages(record(ACTOR, "workers 3 " + steps(race)).main)
    assert end == 8000
    assert end <= peak <= end + 3


def shared_in_two_processes(record, in_parent, in_child):
    """host.shared's peak in pages: of the parent, of its child, and of the job."""
    script = f"child fork {{ {in_child} post 0 await 1 }} {in_parent} await 0 post 1 reap"
    report = record(ACTOR, script).report
    return [part["peaks"]["host.shared"] / PAGE for part in (*report["processes"], report["job"])]


def test_a_file_that_two_processes_share_counts_once_in_the_job(record, file):
    view = f"open {file} map 0 {pages(40)} rw shared_file 0"
    assert shared_in_two_processes(record, view, view) == [40, 40, 40]


def test_overlapping_views_of_a_file_count_as_their_union_in_the_job(record, file):
    first = f"open {file} map 0 {pages(40)} rw shared_file 0"
    second = f"open {file} map 0 {pages(25)} rw shared_file {pages(30)}"
    assert shared_in_two_processes(record, first, second) == [40, 25, 55]


def test_different_shared_objects_add_up_in_the_job(record, file):
    other = file.with_name("other")
    other.write_bytes(file.read_bytes())
    views = f"map 0 {pages(40)} rw shared_file 0 map 1 {pages(3)} rw shared"
    peaks = shared_in_two_processes(record, f"open {file} {views}", f"open {other} {views}")
    assert peaks == [43, 43, 86]


def test_a_shared_object_leaves_the_job_total_with_its_last_view(record, file):
    view = f"open {file} map 0 {pages(40)} rw shared_file 0"
    script = f"""{view} child fork {{ {view} }} reap
                 map 1 {pages(5)} rw shared unmap 1 0 {pages(5)}
                 unmap 0 0 {pages(40)} map 1 {pages(42)} rw shared"""
    assert record(ACTOR, script).report["job"]["peaks"]["host.shared"] == pages(45)
