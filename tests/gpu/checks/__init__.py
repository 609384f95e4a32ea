"""The checks of scripts/gpu-check. They use nothing but the standard library."""
