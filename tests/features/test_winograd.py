import copy

import pytest
import torch
from torch import nn

from task2vec.features.winograd import use_winograd

# Tiles of seven round ten times as much as tiles of four.
FOURS, SEVENS = 3e-5, 3e-4


def assert_near(found, expected, most):
    assert (found - expected).norm() < 2e-5 * expected.norm()
    torch.testing.assert_close(found, expected, atol=most, rtol=0)


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize(
    ("shape", "most"),
    [
        ((30, 4, 4), FOURS),
        ((2, 8, 16), FOURS),
        ((9, 7, 7), SEVENS),
        ((41, 14, 9), SEVENS),
        ((1, 28, 21), SEVENS),
        ((3, 13, 20), SEVENS),
    ],
)
def test_outputs_and_input_gradients_equal_the_direct_convolution(shape, most, bias):
    torch.manual_seed(0)
    direct = nn.Conv2d(128, 136, 3, padding=1, bias=bias).requires_grad_(False)
    fast = copy.deepcopy(direct)
    use_winograd(fast)
    maps = torch.randn(shape[0], 128, *shape[1:], requires_grad=True)
    expected, found = direct(maps), fast(maps)
    assert type(found.grad_fn) is not type(expected.grad_fn)
    assert_near(found, expected, most)
    above = torch.randn_like(expected)
    gradients = [torch.autograd.grad(output, maps, above)[0] for output in (found, expected)]
    assert_near(*gradients, most)


def test_one_layer_takes_maps_that_need_different_tiles():
    direct = nn.Conv2d(64, 64, 3, padding=1).requires_grad_(False)
    fast = copy.deepcopy(direct)
    use_winograd(fast)
    for side, most in ((14, SEVENS), (8, FOURS), (14, SEVENS)):
        maps = torch.randn(2, 64, side, side)
        assert_near(fast(maps), direct(maps), most)


@pytest.mark.parametrize(
    "options",
    [{"stride": 2}, {"dilation": 2}, {"groups": 2}, {"padding": 0}, {"padding_mode": "reflect"}],
)
def test_other_geometries_are_left_alone(options):
    layer = nn.Conv2d(128, 128, 3, **{"padding": 1} | options).requires_grad_(False)
    maps = torch.randn(8, 128, 12, 12)
    expected = layer(maps)
    use_winograd(layer)
    assert torch.equal(layer(maps), expected)
