"""All of `torch.nn.functional`, with Kiln's functions in place of PyTorch's."""

from typing import TYPE_CHECKING

from torch.nn.functional import *  # noqa: F403

from kiln.torch import circle_loss as circle_loss

if not TYPE_CHECKING:
    from kiln.torch import fractional_max_pool2d as fractional_max_pool2d
    from kiln.torch import fractional_max_pool2d_with_indices as fractional_max_pool2d_with_indices
    from kiln.torch import fractional_max_pool3d as fractional_max_pool3d
    from kiln.torch import fractional_max_pool3d_with_indices as fractional_max_pool3d_with_indices
    from kiln.torch import gaussian_nll_loss as gaussian_nll_loss
    from kiln.torch import kl_div as kl_div
    from kiln.torch import max_unpool1d as max_unpool1d
    from kiln.torch import max_unpool2d as max_unpool2d
    from kiln.torch import max_unpool3d as max_unpool3d
