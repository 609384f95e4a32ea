"""Replays a log of preloads/call_log.cc against the simulated driver."""
