"""The programs that gpu-check runs. Each is a script, and imports none of the others."""
