"""Running a trained network. For one event, nearly all the time goes on calling torch, and little on arithmetic."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

_MANY_PARTS = 8
_MOST_THREADS = 4  # More would only wait for the GIL.


def make_ready(network: nn.Module) -> None:
    """For a network that will be neither trained nor moved to another device again."""
    network.eval().requires_grad_(False)  # Or torch prepares for a backward pass even under inference mode.
    for module in network.modules():  # As plain attributes: torch's own way to find one takes as long as a layer.
        vars(module).update(module._parameters | module._buffers | module._modules)


@contextmanager
def inference() -> Iterator[int]:
    """On one thread: torch's others take long to wake, and spin while they wait. Gives how many it may have."""
    threads = torch.get_num_threads()
    if threads > 1:
        torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            yield threads
    finally:
        if threads > 1:
            torch.set_num_threads(threads)


def infer_each(work: Callable[[np.ndarray], None], parts: list[np.ndarray]) -> None:
    """Many parts are shared out among threads, which sleep when they wait."""
    with inference() as threads:
        if threads > 1 and len(parts) >= _MANY_PARTS:
            with ThreadPoolExecutor(min(threads, _MOST_THREADS), "inference") as pool:
                list(pool.map(torch.inference_mode()(work), parts))
        else:
            for part in parts:
                work(part)
