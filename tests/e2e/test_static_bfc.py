"""A program that is linked like tensorflow_model_server."""

from harness import CUDASIM, MIB, PROGRAMS, execute


def test_a_bfc_allocator_inside_the_executable_is_seen(record):
    run = record(CUDASIM, PROGRAMS / "static_bfc")

    assert run.main["peaks"]["cuda0.used"] == 20 * MIB
    assert run.main["peaks"]["cuda0.reserved"] == 64 * MIB
    assert run.warning_codes == set()


def test_a_stripped_server_gets_a_warning(record, tmp_path):
    server = tmp_path / "tensorflow_model_server"
    assert execute("strip", PROGRAMS / "static_bfc", "-o", server).returncode == 0

    run = record(CUDASIM, server)

    assert run.main["peaks"]["cuda0.used"] == 64 * MIB
    assert run.warning_codes == {"cuda_pool_unseen"}
