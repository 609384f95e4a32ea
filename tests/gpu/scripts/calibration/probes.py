"""Measures what an estimate cannot work out from shapes: chosen kernels, and their workspaces."""

import collections

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


def describe(tensor):
    return f"{str(tensor.dtype).removeprefix('torch.')}{list(tensor.shape)}"


def _allocated():
    return torch.cuda.memory_stats_as_nested_dict()["allocated_bytes"]["all"]


class OperatorProbe(TorchDispatchMode):
    """Counts the operators, and finds what each one takes and frees again before it returns.

    For a convolution that is cuDNN's workspace, with any copies in another layout. The probe resets
    PyTorch's peak, and may change which tensors are reused, so it needs a step of its own.
    """

    def __init__(self):
        super().__init__()
        self.counts = collections.Counter()
        # By operator, and then by the types and shapes of its inputs.
        self.temporary_bytes = collections.defaultdict(dict)

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        name = operator.overloadpacket.__name__
        self.counts[name] += 1
        torch.cuda.reset_peak_memory_stats()
        result = operator(*args, **(kwargs or {}))
        allocated = _allocated()
        if size_bytes := allocated["peak"] - allocated["current"]:
            tensors = [leaf for leaf in tree_leaves(args) if isinstance(leaf, torch.Tensor)]
            shapes, sizes = " ".join(map(describe, tensors[:4])), self.temporary_bytes[name]
            sizes[shapes] = max(size_bytes, sizes.get(shapes, 0))
        return result

    def attention_kernels(self):
        fused = [name for name in self.counts if "attention" in name and "backward" not in name]
        # PyTorch's own fallback is made of plain operators, and it alone uses this one.
        return sorted(fused) + (["math"] if "_safe_softmax" in self.counts else [])

    def largest_convolution_workspace_bytes(self):
        convolutions = (
            sizes for name, sizes in self.temporary_bytes.items() if "convolution" in name
        )
        return max((size for sizes in convolutions for size in sizes.values()), default=0)


def _live_blocks():
    blocks = (block for segment in torch.cuda.memory_snapshot() for block in segment["blocks"])
    return collections.Counter(
        b["requested_size"] for b in blocks if b["state"] == "active_allocated"
    )


def free_cublas_workspaces():
    """Returns their sizes. PyTorch keeps one for each handle and stream, among its tensors."""
    before = _live_blocks()
    torch._C._cuda_clearCublasWorkspaces()
    return sorted((before - _live_blocks()).elements())
