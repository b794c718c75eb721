"""mpi4py, for a world of one rank."""

import os
from typing import Any

from trtllm_gate.standins.cuda.device import always
from trtllm_gate.standins.mpi_pool import MPIPoolExecutor
from trtllm_gate.standins.native import Native
from trtllm_gate.standins.stubs import provide


class Group(Native):
    def Incl(self, ranks: list[int]) -> "Group":
        return self


class Comm(Native):
    rank = 0
    size = 1
    group = Group()

    def Create_group(self, group: Group, tag: int = 0) -> "Comm":
        return self

    def Get_rank(self) -> int:
        return 0

    def Get_size(self) -> int:
        return 1

    def Split_type(self, split_type: int, key: int = 0) -> "Comm":
        return self

    def Split(self, color: int = 0, key: int = 0) -> "Comm":
        return self

    def py2f(self) -> int:
        return 0

    def Barrier(self) -> None:
        pass

    barrier = Barrier

    def bcast(self, obj: Any, root: int = 0) -> Any:
        return obj

    def Bcast(self, buf: object, root: int = 0) -> None:
        """The only rank has the data already."""

    def allgather(self, sendobj: Any) -> list[Any]:
        return [sendobj]

    def allreduce(self, sendobj: Any, op: object = None) -> Any:
        return sendobj

    def gather(self, sendobj: Any, root: int = 0) -> list[Any]:
        return [sendobj]

    def Abort(self, errorcode: int = 0) -> None:
        os.write(2, f"MPI_ABORT was invoked on rank 0 with errorcode {errorcode}\n".encode())
        os._exit(errorcode)


def install() -> None:
    provide("tensorrt_llm.bindings.MpiComm", set_raw_mpi_session_by_fortran_handle=always(None))
    provide("tensorrt_llm.bindings.MpiComm", size=always(1))
    provide("mpi4py.MPI", Comm, Intracomm=Comm, COMM_WORLD=Comm(), COMM_TYPE_SHARED=0)
    provide("mpi4py.util.pkl5", Intracomm=lambda comm: comm)
    provide("mpi4py.futures", MPIPoolExecutor)
