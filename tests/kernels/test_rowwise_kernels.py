import pytest
import torch

from kgweave.kernels.rowwise import complex_product, dots, plain_complex_product

PAIRS = {
    "product": (complex_product, plain_complex_product),
    "conjugate": (lambda *x: complex_product(*x, True), lambda *x: plain_complex_product(*x, True)),
    "dots": (dots, torch.linalg.vecdot),
}


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize("shape", [(1, 2), (70, 38), (5, 256)])
def test_values_and_gradients_are_those_of_plain_pytorch(name, shape):
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for _ in range(2)]
    outputs = [function(*inputs) for function in PAIRS[name]]
    upstream = torch.randn_like(outputs[0])
    found, wanted = ((out, *torch.autograd.grad(out, inputs, upstream)) for out in outputs)
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=1e-4)


def test_a_product_worked_by_hand():
    one, other = torch.tensor([[1.0, 2.0]]), torch.tensor([[3.0, 4.0]])
    assert complex_product(one, other).tolist() == [[-5, 10]]
    assert complex_product(one, other, conjugate=True).tolist() == [[11, 2]]
