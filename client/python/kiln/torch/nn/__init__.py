"""All of `torch.nn`, with Kiln's modules in place of PyTorch's."""

from typing import TYPE_CHECKING

from torch.nn import *  # noqa: F403

from kiln.torch import CircleLoss as CircleLoss

if not TYPE_CHECKING:
    import functools

    import torch

    from kiln.torch import FractionalMaxPool2d as FractionalMaxPool2d
    from kiln.torch import FractionalMaxPool3d as FractionalMaxPool3d
    from kiln.torch import GaussianNLLLoss as GaussianNLLLoss
    from kiln.torch import KLDivLoss as KLDivLoss
    from kiln.torch import MaxUnpool1d as MaxUnpool1d
    from kiln.torch import MaxUnpool2d as MaxUnpool2d
    from kiln.torch import MaxUnpool3d as MaxUnpool3d

    # The star brought PyTorch's submodule of this name, which would hide ours.
    globals().pop("functional", None)
    import kiln.torch.nn.functional  # noqa: F401

    __getattr__ = functools.partial(getattr, torch.nn)
