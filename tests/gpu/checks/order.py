"""All checks. What matters most comes first, in case time runs out."""

from checks import calibration, cases, driver, frameworks, hardware, jobs, monitors, overhead
from checks.call_logs import logged

CHECKS = [
    *frameworks.PYTORCH,
    jobs.TRAINER,
    frameworks.JAX,
    cases.GRAPHS,
    cases.CAPTURED_STEPS,
    cases.REDUCE_OVERHEAD,
    jobs.FORKED_WORKERS,
    frameworks.CUPY,
    *frameworks.OPTIONS,
    cases.STREAMS,
    cases.SLEEP,
    hardware.QUOTA,
    hardware.ATTRIBUTES,
    *map(logged, [*frameworks.PYTORCH, frameworks.JAX, cases.GRAPHS, frameworks.CUPY]),
    *calibration.CHECKS,
    *frameworks.FURTHER_CHECKS,
    *driver.CHECKS,
    *hardware.CHECKS,
    *monitors.CUPTI,
    # Each of the rest runs alone. They are together, so that the cores are idle only once.
    hardware.WAITING_FREE,
    *monitors.NVML,
    overhead.CHECK,
    *frameworks.FULL_CARD,
    *hardware.COSTS,
]
