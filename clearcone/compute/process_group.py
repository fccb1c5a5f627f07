"""The processes that share one piece of work, as torchrun starts them. Alone, this does nothing."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
import torch.distributed as dist
import torch.distributed.nn  # imported any later, it holds on to the group, whose threads then abort the exit
from torch import Tensor

from clearcone.compute.device import Runtime


@dataclass(frozen=True)
class ProcessGroup:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def is_leader(self) -> bool:
        """Only the leader writes files and reports."""
        return self.rank == 0

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over the processes, in one exchange."""
        if self.size > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            dist.all_reduce(flat)
            for tensor, total in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
                tensor.copy_(total.view(tensor.shape) / self.size)

    def wait_for_all(self) -> None:
        self.agree(0)

    def agree(self, value: float) -> float:
        """The processes' mean of a value, such as the time, on which all must act alike."""
        shared = torch.tensor([value], dtype=torch.float64, device=self.device if self.size > 1 else "cpu")
        self.average([shared])
        return shared.item()


@contextmanager
def join_process_group(device_name: str) -> Iterator[ProcessGroup]:
    device = Runtime.choose(device_name).device
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ProcessGroup(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    if dist.is_initialized():  # work of several stages joins once around them all
        yield ProcessGroup(device, dist.get_rank(), dist.get_world_size())
        return
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield ProcessGroup(device, dist.get_rank(), dist.get_world_size())
    finally:
        dist.destroy_process_group()
