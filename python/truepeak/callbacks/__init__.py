"""Callbacks that log true peaks. Each framework has a module, and only that one imports it."""
