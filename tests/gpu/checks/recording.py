"""What a recorded command printed, and truepeak's report of it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def json_lines(output: str) -> list[Json]:
    """Libraries print things of their own in between, Python's dicts among them."""
    return [json.loads(line) for line in output.splitlines() if line.startswith('{"')]


@dataclass(frozen=True)
class Recording:
    output: str
    report: Json
    folder: Path

    @property
    def printed(self) -> list[Json]:
        return json_lines(self.output)

    @property
    def printed_steps(self) -> list[Json]:
        return [line for line in self.printed if "phase" in line]

    @property
    def printed_facts(self) -> Json:
        """All that the program printed apart from its steps' figures."""
        lines = (line for line in self.printed if "phase" not in line)
        return {key: value for line in lines for key, value in line.items()}

    @property
    def process(self) -> Json:
        """The one that did the work, and not a wrapper script or a helper."""
        processes: list[Json] = self.report["processes"]
        return max(processes, key=lambda process: (len(process["steps"]), len(process["devices"])))

    @property
    def warnings(self) -> dict[str, str]:
        return {warning["code"]: warning["message"] for warning in self.report["warnings"]}
