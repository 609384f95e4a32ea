"""Reads the scopes of a JSON report."""


def shares(process, series, figure="current"):
    """By scope, for those that ever had a part of the series."""
    return {
        scope["name"]: scope["memory"][series][figure]
        for scope in process["scopes"]
        if series in scope["memory"]
    }


def peaks_in_mib(process, series="host.heap"):
    """Rounded down, for the scopes that reach one."""
    peaks = shares(process, series, "peak")
    return {name: size >> 20 for name, size in peaks.items() if size >> 20 and "small" not in name}
