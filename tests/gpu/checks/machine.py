"""What this machine has: the build, the card and the frameworks."""

from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
SCRIPTS = ROOT / "tests" / "gpu" / "scripts"
FRAMEWORK_SCRIPTS = ROOT / "tests" / "frameworks" / "scripts"
# Within a build.
SLEEPING_ALLOCATOR = Path("tests/cuda_programs/libsleeping_allocator.so")


@dataclass(frozen=True)
class Machine:
    build: Path
    python: str
    # The rest is unknown until identification.py has asked.
    description: str = ""
    simulated: bool = False
    card_bytes: int = 0
    # Other programs may be using the card.
    shared: bool = False
    packages: list[str] = field(default_factory=list)
    cupti_folders: list[str] = field(default_factory=list)
    # As CUDA_VISIBLE_DEVICES names them.
    devices: list[str] = field(default_factory=list)

    @property
    def truepeak(self) -> Path:
        return self.build / "bin" / "truepeak"

    @property
    def programs(self) -> Path:
        return self.build / "tests" / "gpu"

    def first_devices(self, count: int) -> dict[str, str]:
        """The variable that hides the others, on which TensorFlow and JAX would take memory too."""
        return {"CUDA_VISIBLE_DEVICES": ",".join(self.devices[:count])} if self.devices else {}

    def scenario(self, name: str, route: str = "cuGetProcAddress") -> list[str | Path]:
        return [self.programs / "loaded", route, name]
