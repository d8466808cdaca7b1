"""Sums the ranks, counted from 1, with Open MPI's allreduce. Its argument is the library's path."""

import ctypes
import os
import socket
import sys

mpi = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
world, integer, add = (
    ctypes.byref(ctypes.c_char.in_dll(mpi, f"ompi_mpi_{name}")) for name in ("comm_world", "int", "op_sum")
)
rank, total = int(os.environ["OMPI_COMM_WORLD_RANK"]), ctypes.c_int()
mpi.MPI_Init(None, None)
mpi.MPI_Allreduce(ctypes.byref(ctypes.c_int(rank + 1)), ctypes.byref(total), 1, integer, add, world)
print(f"rank {rank} on {socket.gethostname()}")
if rank == 0:
    print(f"{os.environ['OMPI_COMM_WORLD_SIZE']} ranks sum to {total.value}")
mpi.MPI_Finalize()
