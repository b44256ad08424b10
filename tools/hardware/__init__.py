"""The runner behind tools/gpu-check. It uses the standard library alone."""
