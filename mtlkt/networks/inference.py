"""Running a trained network. For one event, nearly all the time goes on calling torch, and little on arithmetic."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

_FEW_EVENTS = 32


def make_ready(network: nn.Module) -> None:
    """For a network that will be neither trained nor moved to another device again."""
    network.eval().requires_grad_(False)  # Or torch prepares for a backward pass even under inference mode.
    for module in network.modules():  # As plain attributes: torch's own way to find one takes as long as a layer.
        vars(module).update(module._parameters | module._buffers | module._modules)


@contextmanager
def inference(events: int) -> Iterator[None]:
    """A few events get one thread: to wake another takes longer than their arithmetic."""
    threads = torch.get_num_threads()
    if alone := threads > 1 and events < _FEW_EVENTS:
        torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            yield
    finally:
        if alone:
            torch.set_num_threads(threads)
