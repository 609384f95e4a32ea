"""Callbacks that log true peaks. Only a framework's own module here imports that framework."""
