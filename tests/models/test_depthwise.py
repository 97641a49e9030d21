import pytest
import torch

from orchard_models.networks.depthwise import Depthwise


@pytest.mark.parametrize(("kernel", "stride"), [(3, 2), (5, 1), (5, 2)])
@pytest.mark.parametrize("size", [(8, 8), (7, 10)])
def test_the_quick_gradients_equal_torch_s_own(kernel, stride, size):
    torch.manual_seed(0)
    layer, grid = Depthwise(4, kernel, stride), torch.randn(2, 4, *size, requires_grad=True)

    def gradients():
        return torch.autograd.grad(layer(grid).square().sum(), [grid, layer.weight])

    quick = gradients()
    layer.eval()
    torch.testing.assert_close(quick, gradients(), rtol=1e-4, atol=1e-4)
