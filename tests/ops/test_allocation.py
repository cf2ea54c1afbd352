import io

import torch

from kgalign import ops
from kgalign.ops import allocation

LIKE, SHAPE = torch.empty(0), (1000, 1000)


def test_a_block_is_reused_only_after_its_last_view_is_gone():
    allocation.spare_blocks.clear()
    tensor = allocation.empty(SHAPE, LIKE).fill_(1)
    address, holders = tensor.data_ptr(), [tensor[5:], tensor.numpy(), tensor.untyped_storage()]
    del tensor
    others = []
    while holders:
        others.append(allocation.empty(SHAPE, LIKE))
        assert others[-1].data_ptr() != address
        holders.pop(0)
    assert allocation.empty(SHAPE, LIKE).data_ptr() == address


def test_what_is_kept_is_bounded():
    tensors = [allocation.empty((20_000_000 + n,), LIKE) for n in range(6)]
    del tensors
    assert 0 < sum(map(len, allocation.spare_blocks)) <= 256 << 20


def test_a_large_output_is_an_ordinary_tensor():
    mu = torch.zeros(SHAPE, requires_grad=True)
    z, _ = ops.gaussian_sample_kl(mu, mu.detach())
    z.mul_(3).sum().backward()
    assert (mu.grad == 3).all()
    file = io.BytesIO()
    torch.save(z.detach(), file)
    assert torch.equal(torch.load(io.BytesIO(file.getvalue())), z)
