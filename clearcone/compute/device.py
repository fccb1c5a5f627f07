"""Where the networks run, in what precision, and how many slices at a time."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeVar

import torch
from torch import Tensor, nn

from clearcone.compute.allocator import reuse_freed_memory
from clearcone.compute.lanes import in_lanes
from clearcone.errors import InputError
from clearcone.progress import Progress

Network = Callable[..., Tensor]
Result = TypeVar("Result")

_CPU_BATCH_SLICES, _CUDA_BATCH_SLICES = 2, 32
_KEPT_GRAPHS = 16


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype
    batch_slices: int
    has_lanes: bool = False  # in which batches run side by side

    @classmethod
    def choose(cls, name: str = "auto") -> "Runtime":
        """`name` is "auto", "cpu", "cuda" or "cuda:N"."""
        if name == "auto":
            name = "cuda" if torch.cuda.is_available() else "cpu"
        if name == "cpu":
            reuse_freed_memory()
            dtype = torch.bfloat16 if _cpu_has_bf16() else torch.float32
            return cls(torch.device(name), dtype, _CPU_BATCH_SLICES, has_lanes=True)
        gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        if name not in gpus and not (name == "cuda" and gpus):
            raise InputError(f"There is no device {name!r} here. Choose from: {', '.join(['auto', 'cpu', *gpus])}.")
        return cls(torch.device(gpus[0] if name == "cuda" else name), torch.float16, _CUDA_BATCH_SLICES)

    def interruptible(self) -> "Runtime":
        """With one batch at a time, so short that a slider need not wait for it."""
        return replace(self, batch_slices=1, has_lanes=False) if self.device.type == "cpu" else self

    def accelerate(self, network: nn.Module) -> Network:
        """Move a network here for inference, and return the fastest way to call it."""
        place(network, self.device).requires_grad_(False).to(self.dtype)
        return _CudaGraphs(network, self.device) if self.device.type == "cuda" else network

    def in_batches(self, work: Callable[[list[int]], Result], items: list[int], progress: Progress) -> list[Result]:
        """Each batch's result. When the GPU's memory runs out, the batches are halved."""
        results, done, size = [], 0, self.batch_slices
        if self.has_lanes:
            return in_lanes(work, [items[at : at + size] for at in range(0, len(items), size)], self.device, progress)
        while batch := items[done : done + size]:
            progress(done / len(items))
            try:
                with gpu_shortage_as_memory_error():
                    results.append(work(batch))
                done += len(batch)
            except MemoryError:
                if not (size := len(batch) // 2):
                    raise
        progress(1.0)
        return results


@contextmanager
def gpu_shortage_as_memory_error() -> Iterator[None]:
    """Every door explains a `MemoryError`, and torch's own error is not one."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise MemoryError from None


def place(network: nn.Module, device: torch.device) -> nn.Module:
    """Move a network, into the memory layout that convolutions run fastest in."""
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def mixed_precision(device: torch.device) -> torch.autocast:
    """For training: bf16 where the hardware has it, which needs no loss scaling, and fp32 elsewhere."""
    has_bf16 = torch.cuda.get_device_capability(device) >= (8, 0) if device.type == "cuda" else _cpu_has_bf16()
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bf16)


def _cpu_has_bf16() -> bool:
    """Without these instructions bf16 is emulated, and slower than fp32."""
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


class _CudaGraphs:
    """On one slice, launching these small networks' kernels takes longer than running them.

    A graph is recorded for each set of input shapes. That takes two passes, and no compiler.
    """

    def __init__(self, network: Network, device: torch.device) -> None:
        self._network, self._device = network, device
        self._recorded = lru_cache(_KEPT_GRAPHS)(self._record)
        self._lock = threading.Lock()  # all callers share a graph's placeholders

    def __call__(self, *inputs: Tensor) -> Tensor:
        if len(inputs[0]) > 1:
            return self._network(*inputs)
        with self._lock, torch.cuda.device(self._device):
            graph, placeholders, output = self._recorded(*(tensor.shape for tensor in inputs))
            for placeholder, tensor in zip(placeholders, inputs, strict=True):
                placeholder.copy_(tensor)
            graph.replay()
            return output.clone()

    def _record(self, *shapes: torch.Size) -> tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]:
        placeholders = [torch.ones(shape, device=self._device) for shape in shapes]
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            self._network(*placeholders)  # libraries set themselves up on first use, which cannot be recorded
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=torch.cuda.Stream(self._device), capture_error_mode="thread_local"):
            output = self._network(*placeholders)
        return graph, placeholders, output
