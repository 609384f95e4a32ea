import re
from collections import Counter

from harness import BUILD, execute

EXAMPLE = BUILD / "examples" / "train_spirals"


def test_the_example_learns_and_learns_the_same_when_recorded(record):
    run = record(EXAMPLE)

    epochs = re.findall(r"loss (\S+) +accuracy (\S+)%", run.stdout)
    (first_loss, _), (last_loss, last_accuracy) = epochs[0], epochs[-1]
    assert float(last_loss) < float(first_loss) / 2
    assert float(last_accuracy) > 95
    assert run.stdout == execute(EXAMPLE).stdout
    assert Counter(step["phase"] for step in run.main["steps"])["validation"] == len(epochs)
