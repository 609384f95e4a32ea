"""Each hazard that other files measure, once with truepeak and once without: nothing may differ."""

import signal

import pytest

from harness import MIB, PROGRAMS, execute, report_of, warning_codes
from programs.actor import ACTOR, FILL_BUFFERS, PAGE, launch

CHILD = "{ malloc 0 1 say child exit exit 4 }"
BUSY = "workers 2 give 0 { post 0 forever { churn 100 } } await 0"
SCRIPTS = {
    "fork-while-allocating": f"{BUSY} repeat 10 {{ child fork {CHILD} reap }}",
    "vfork": f"spawn vfork {CHILD} reap",
    "posix_spawn": f"spawn posix_spawn {CHILD} reap",
    "exec": f"say before exec execv {CHILD}",
    "shell-children": "repeat 20 { shell system { say child } }",
    "mappings": f"""try map 0 {MIB} - private try protect 0 0 {2 * PAGE} rw try unmap 0 0 {PAGE}
                    try map_fixed 0 {PAGE} {PAGE} rw private try map 1 {PAGE} rw private
                    try remap 1 {PAGE} {MIB}""",
    "thread-destructor": "thread { at_thread_exit { try malloc 0 1 try free 0 } }",
    "short-threads": "repeat 1000 { thread { malloc 0 1 } } say done",
    "chdir": f"chdir / {FILL_BUFFERS} say done",
    "exit-while-allocating": f"{BUSY} say done exit exit 5",
    "_exit": f"{BUSY} say done exit _exit 5",
    "SIGKILL": f"say done raise {signal.SIGKILL.value}",
    "SIGTERM": f"say done raise {signal.SIGTERM.value}",
    "SIGSEGV": "say done crash 9",
}
HAZARDS = ["signal_handlers", "tiny_stack", "smallest_thread", "loader_lock", "closed_descriptors"]
COMMANDS = {
    **{name: [ACTOR, script] for name, script in SCRIPTS.items()},
    **{name: [PROGRAMS / "hazards", name] for name in HAZARDS},
    **{
        name: [PROGRAMS / f"operators_{name}", "forms"]
        for name in ("jemalloc", "mimalloc", "tcmalloc", "own_new")
    },
    "before-main": [PROGRAMS / "outside_main"],
    "other-preload": [
        "sh",
        "-c",
        f'LD_PRELOAD=$LD_PRELOAD:$0 exec {ACTOR} "chdir /"',
        PROGRAMS / "forwarder_first.so",
    ],
    "own-malloc": [PROGRAMS / "actor_own_malloc", "try malloc 0 1"],
    "static": [PROGRAMS / "statically_linked"],
}
BLIND_SPOTS = {"own-malloc": {"heap_hidden"}, "static": {"static_binary"}}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_program_prints_and_exits_as_it_does_alone(tmp_path, name):
    alone = execute(*COMMANDS[name])
    command, _ = launch("run", tmp_path / "run", *COMMANDS[name])
    recorded = execute(*command)

    status = alone.returncode if alone.returncode >= 0 else 128 - alone.returncode
    assert (recorded.returncode, recorded.stdout, recorded.stderr) == (status, alone.stdout, "")
    assert alone.stderr == ""
    assert warning_codes(report_of(tmp_path / "run")) == BLIND_SPOTS.get(name, set())
