"""Leaks device memory, and uploads from pinned memory that a lagging GPU is slow to give back."""

import ctypes
import os

import torch

os.environ["STALLTRACE_NULL_LATE_EVENTS"] = "1"  # it is read when work is first queued
kept = []
for _ in range(14):
    kept.append(torch.empty(1 << 23, device="cuda"))
    torch.ones(8).pin_memory().cuda(non_blocking=True)
    ctypes.CDLL(None).stalltrace_step()
