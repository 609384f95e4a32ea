import tempfile

import pytest

pytest.register_assert_rewrite("packaging_support")

from packaging_support import (  # noqa: E402
    VirtualEnvironment,
    compile_with,
    repository_of_the_checkout,
)

from harness import BUILD, CACHE, ROOT  # noqa: E402


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    places = {"TRUEPEAK_BUILD_DIR": BUILD, "TRUEPEAK_CACHE_DIR": CACHE}
    compile_with(ROOT / "scripts" / "wheel", folder, env=places)
    (path,) = folder.iterdir()
    return path


@pytest.fixture(scope="session")
def from_wheel(tmp_path_factory, wheel):
    venv = VirtualEnvironment(tmp_path_factory.mktemp("from-wheel"))
    # With no index, it would fail if it required any other package.
    venv.pip("install", "--no-index", wheel)
    return venv


@pytest.fixture(scope="session")
def from_git(tmp_path_factory):
    repository = repository_of_the_checkout(tmp_path_factory.mktemp("repository"))
    venv = VirtualEnvironment(tmp_path_factory.mktemp("from-git"))
    # These only let ccache answer with the objects of the checkout's build/.
    shortcut = {
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CCACHE_BASEDIR": tempfile.gettempdir(),
        "SKBUILD_BUILD_DIR": "build",
        # ccache tells g++, which pip's build would choose, from CMake's own choice.
        "CXX": "c++",
    }
    venv.pip("install", f"git+{repository.as_uri()}", env=shortcut)
    return venv
