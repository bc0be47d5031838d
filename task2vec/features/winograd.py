"""Frozen 3 x 3 convolutions with a fifth of the multiplications, for CPUs in fp32.

Winograd's F(m x m, 3 x 3) (Lavin and Gray, arXiv:1509.09308) evaluates each tile and each filter
as polynomials at m + 2 points an axis, multiplies the values, and interpolates. That turns a
convolution into one matrix product for each pair of points. The result differs from the direct
one by about 1e-5.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# With fewer channels, the copies cost what is saved.
_LEAST_CHANNELS = 64
# Tiles that a thread takes at once: enough for fast products, few enough for the cache.
_CHUNK_TILES = 128
# Beyond so many channels, a filter's 81 values cost more to store and read than they save.
_MOST_CHANNELS_FOR_SEVENS = 256


@dataclass(frozen=True, eq=False)
class _Scheme:
    """The matrices that take one axis of a filter or a tile to its values, and values back."""

    from_filter: Tensor
    from_input: Tensor
    to_output: Tensor

    @classmethod
    def at(cls, *points: float) -> "_Scheme":
        """Evaluate at these points, of which the first is 1, and at infinity."""

        def values(coefficients: int) -> Tensor:
            finite = torch.vander(torch.tensor(points).double(), coefficients, increasing=True)
            return torch.cat([finite, torch.eye(coefficients)[-1:]])

        matrices = values(3), values(len(points) + 1).inverse().T, values(len(points) - 1).T
        return cls(*(matrix.float().contiguous() for matrix in matrices))

    def mirrored(self) -> "_Scheme":
        return _Scheme(self.from_filter, self.from_input.flip(1), self.to_output.flip(0))

    def tiles(self, maps: Tensor) -> tuple[int, int]:
        """Return how many tiles cover the maps, down and across."""
        step = len(self.to_output)
        return -(-maps.shape[2] // step), -(-maps.shape[3] // step)

    def products(self, maps: Tensor) -> int:
        down, across = self.tiles(maps)
        return down * across * len(self.from_input) ** 2


# The points are chosen to round least. At 224 pixels, every map divides into sevens.
_FOURS = _Scheme.at(1, -1, 0, 1 / 2, -2)
_SEVENS = _Scheme.at(1, -1, 1 / 4, -1 / 4, 2 / 3, -2 / 3, 5 / 2, -5 / 2)


def use_winograd(network: nn.Module) -> None:
    """Switch the layers of a frozen network that gain from it. Their weights must not change."""
    for layer in network.modules():
        if type(layer) is nn.Conv2d and _suits(layer):
            layer.__class__ = _WinogradConv2d


def _suits(layer: nn.Conv2d) -> bool:
    geometry = (layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.groups)
    wide = min(layer.in_channels, layer.out_channels) >= _LEAST_CHANNELS
    return (
        wide and geometry == ((3, 3), (1, 1), (1, 1), (1, 1), 1) and layer.padding_mode == "zeros"
    )


class _WinogradConv2d(nn.Conv2d):
    _scheme: _Scheme | None = None
    _filters: Tensor  # (pairs of points, input channels, output channels)

    def forward(self, input: Tensor) -> Tensor:
        # The batch's size has no say, so that it changes no result.
        if min(input.shape[2:]) < 4:
            return super().forward(input)
        narrow = self.out_channels <= _MOST_CHANNELS_FOR_SEVENS
        scheme = _SEVENS if narrow and _SEVENS.products(input) < _FOURS.products(input) else _FOURS
        if scheme is not self._scheme:
            values = _on_both_axes(scheme.from_filter, self.weight.permute(2, 3, 1, 0))
            self._scheme, self._filters = scheme, values.view(-1, *self.weight.shape[1::-1])
        return _Convolution.apply(input, scheme, self._filters, self.bias)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, maps: Tensor, scheme: _Scheme, filters: Tensor, bias: Tensor | None
    ) -> Tensor:
        context.scheme, context.filters = scheme, filters
        return _convolve(maps, scheme, filters, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        # The gradient needs the filters mirrored. Mirroring each tile instead saves storing them.
        below = _convolve(gradient, context.scheme.mirrored(), context.filters.mT, None)
        return below, None, None, None


def _on_both_axes(matrix: Tensor, tiles: Tensor) -> Tensor:
    """Multiply the first two axes of ``tiles`` by a matrix, and flatten the others."""
    rows, columns = matrix.shape
    return matrix @ (matrix @ tiles.reshape(columns, -1)).view(rows, columns, -1)


def _convolve(maps: Tensor, scheme: _Scheme, filters: Tensor, bias: Tensor | None) -> Tensor:
    examples, channels, height, width = maps.shape
    (step, tile), (down, across) = scheme.to_output.shape, scheme.tiles(maps)
    margins = (0, 0, 1, across * step + 1 - width, 1, down * step + 1 - height)
    shape = (examples, filters.shape[2], down * step, across * step)
    result = torch.empty(shape, dtype=maps.dtype, memory_format=torch.channels_last)
    chunks = max(1, examples * down * across // (_CHUNK_TILES * torch.get_num_threads()))
    for part, out in zip(maps.chunk(chunks), result.chunk(chunks), strict=True):
        padded = functional.pad(part.permute(0, 2, 3, 1), margins)
        tiles = padded.unfold(1, tile, step).unfold(2, tile, step).permute(4, 5, 0, 1, 2, 3)
        values = _on_both_axes(scheme.from_input, tiles).view(tile**2, -1, channels) @ filters
        if bias is not None:
            values[0] += bias  # The value at the point (1, 1) is added to every output.
        blocks = _on_both_axes(scheme.to_output, values)
        places = out.view(len(part), -1, down, step, across, step).permute(3, 5, 0, 2, 4, 1)
        places.copy_(blocks.view(places.shape))
    if result.shape[2:] == maps.shape[2:]:
        return result
    return result[:, :, :height, :width].clone(memory_format=torch.channels_last)
