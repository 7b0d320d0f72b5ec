"""The null device's core, which is already loaded. A cause is the address of its text."""

import ctypes
from ctypes import c_bool, c_size_t, c_void_p

core = ctypes.PyDLL("libstalltrace-null.so")

SIGNATURES = {
    "null_cause": (c_void_p, [ctypes.c_char_p]),
    "null_hide_work": (c_bool, [c_bool]),
    "null_tracks_values": (c_bool, []),
    "null_triton_access": (c_void_p, [c_void_p, c_bool]),
    "null_triton_attach": (None, [c_void_p, ctypes.py_object]),
    "null_triton_reach": (c_size_t, [c_void_p]),
}

for name, (result, parameters) in SIGNATURES.items():
    function = getattr(core, name)
    function.restype, function.argtypes = result, parameters


def cause(text: str) -> int:
    return int(core.null_cause(b"%s", text.encode(errors="replace")))
