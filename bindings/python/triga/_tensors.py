"""PyTorch's tensors, without importing it: whoever has a tensor has done that."""

import sys


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)
