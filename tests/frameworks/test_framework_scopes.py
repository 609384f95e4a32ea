"""Scopes on the frameworks' own threads, and around SavedModels."""

import json

import pytest
from framework_support import CACHE, CPU_ONLY, OLD_TORCH_PYTHON, ONE_DEVICE, PYTHON, SCRIPTS

from harness import CUDASIM, KIB, MIB, compile_c
from scope_support import peaks_in_mib, shares

# The widths of export_models.py's networks.
RANKER, ENCODER = 1024, 2048


def weight_bytes(width):
    return 4 * (16 + width + 1) * width


def assert_was_loaded_and_run(process, name, width):
    """On a batch of 8192, of which two layers' outputs are live at once."""
    assert shares(process, "cuda0.used")[name] == weight_bytes(width)
    assert shares(process, "cuda0.used", "peak")[name] == weight_bytes(width) + 2 * 8192 * width * 4


@pytest.mark.parametrize(
    ("python", "stacks"), [(PYTHON, "none"), (OLD_TORCH_PYTHON, "large")], ids=["new", "old"]
)
def test_two_backward_passes_at_once_keep_their_scopes_and_share_cublas(record, python, stacks):
    # Without it, newer versions take a workspace for each call.
    env = ONE_DEVICE | {"TORCH_CUBLAS_WORKSPACE_CACHE": 1}
    script = SCRIPTS / "torch_scopes.py"
    run = record(CUDASIM, python, script, env=env, options=["--stacks", stacks])

    expected = json.loads(run.stdout)
    assert expected["(shared)"] > MIB
    assert shares(run.main, "cuda0.allocated") == expected
    assert run.warning_codes == set()


def test_a_scope_follows_pytorchs_forks_and_loops_and_ends_with_an_exception(record):
    run = record(PYTHON, SCRIPTS / "torch_threads.py", env=CPU_ONLY, options=["--stacks", "none"])

    tensors = {"first fork": 8, "second fork": 16, "(none)": 8 + 32}
    assert peaks_in_mib(run.main, "host.tensors") == tensors
    heap = peaks_in_mib(run.main)
    assert heap["loop"] in (64, 128)
    assert "(unknown)" not in heap


def test_a_scope_follows_tensorflows_graphs_and_a_saved_model_has_its_own(
    record, saved_models, tmp_path
):
    script = SCRIPTS / "tensorflow_scopes.py"
    run = record(CUDASIM, PYTHON, script, saved_models, tmp_path, env=ONE_DEVICE)

    current = shares(run.main, "cuda0.used")
    # Each graph has its constants too.
    assert (current["a"], current["b"]) == pytest.approx((20 * MIB, 40 * MIB), abs=KIB)
    assert_was_loaded_and_run(run.main, "by signature", ENCODER)
    assert_was_loaded_and_run(run.main, "in a session", ENCODER)
    assert current["chosen"] == current["traced"] == weight_bytes(ENCODER)
    assert not [name for name in current if "not chosen" in name or name == "(unknown)"]
    # The allocator's table of its slab, which the first to allocate made it take.
    assert peaks_in_mib(run.main)["(shared)"] > 400
    assert run.warning_codes == set()


def test_a_saved_model_has_its_scope_in_a_program_without_python(record, saved_models, tmp_path):
    (package,) = CACHE.glob("frameworks/lib/python*/site-packages/tensorflow")
    program = compile_c(
        tmp_path / "program",
        (SCRIPTS / "saved_model.c").read_text(),
        *("-I", package / "include", f"-Wl,-rpath,{package}", "-Wl,--allow-shlib-undefined"),
        # The default linker takes most of a minute over these libraries.
        *("-fuse-ld=gold", "-x", "none", *package.glob("libtensorflow_*.so.2")),
    )
    run = record(CUDASIM, program, *saved_models.glob("*/1"), env=ONE_DEVICE)

    assert_was_loaded_and_run(run.main, "ranker", RANKER)
    assert_was_loaded_and_run(run.main, "encoder", ENCODER)
    assert shares(run.main, "cuda0.used").keys() == {"ranker", "encoder", "(shared)"}


def test_jaxs_arrays_on_a_gpu_have_their_scopes(record):
    run = record(CUDASIM, PYTHON, SCRIPTS / "jax_scopes.py", env=ONE_DEVICE)

    # The script's scalar takes the pool's smallest block.
    assert shares(run.main, "cuda0.used") == {"a": 32 * MIB, "b": 64 * MIB, "(none)": 256}


def test_jax_on_the_cpu_is_unknown_until_the_warnings_remedy_is_taken(record):
    queued = record(PYTHON, SCRIPTS / "jax_scopes.py", env=CPU_ONLY)
    inline = record(PYTHON, SCRIPTS / "jax_scopes.py", "inline", env=CPU_ONLY)

    # Compiling takes a little too.
    assert peaks_in_mib(queued.main)["(unknown)"] == pytest.approx(96, abs=4)
    assert queued.warning_codes == {"scope_unknown"}
    peaks = peaks_in_mib(inline.main)
    assert (peaks["a"], peaks["b"]) == pytest.approx((32, 64), abs=4)
