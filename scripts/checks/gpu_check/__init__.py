"""The parts of gpu-check. Those in jobs/ run in the Python that has PyTorch."""
