"""One rank of a group, on a mock NCCL that never blocks: mismatched_rank.py LIBRARY CALL...

Each rank makes its own last CALL: a number of bytes to broadcast, or one of the words below.
"""

import ctypes
import os
import sys

ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
process, calls, rank = ctypes.CDLL(None), sys.argv[2:], int(os.environ["RANK"])
communicator, INT8, UINT8 = ctypes.c_void_p(), 0, 1


class UniqueId(ctypes.Structure):
    _fields_ = [("internal", ctypes.c_char * 128)]


def broadcast(size, element=INT8, root=0):
    process.ncclBcast(None, ctypes.c_size_t(size), element, root, communicator, None)  # the usual


process.ncclCommInitRank(ctypes.byref(communicator), len(calls), UniqueId(b"id"), rank)
for _ in range(12):
    broadcast(4)
    process.stalltrace_step()
match calls[rank]:
    case "reduce":
        process.ncclReduce(None, None, ctypes.c_size_t(4), INT8, 0, 0, communicator, None)  # other
    case "type":
        broadcast(4, element=UINT8)
    case "root":
        broadcast(4, root=1)
    case "fail":
        sys.exit(1)
    case size if size != "end":
        broadcast(int(size))
