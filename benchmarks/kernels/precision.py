"""The error of the contrastive losses against float64: `python precision.py [cuda]`."""

import sys

import torch

from kgalign import ops

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
torch.manual_seed(0)
shared = torch.randn(1500, 300).repeat(3, 1)  # so that some negatives are as near as the positives
inputs = [(shared + torch.randn_like(shared)).to(device).requires_grad_() for _ in range(2)]

print("| Op | Precision | Loss | Gradient |\n|---|---|--:|--:|")
for name in ("info_nce", "multi_similarity"):
    truth = getattr(ops.contrastive, f"{name}_reference")(*(side.double() for side in inputs))
    true_gradient = torch.cat(torch.autograd.grad(truth, inputs))
    for precision in ("float32", "bfloat16"):
        loss = getattr(ops, name)(*inputs, precision=precision)
        error = (torch.cat(torch.autograd.grad(loss, inputs)) - true_gradient).norm()
        errors = abs(loss / truth - 1).item(), (error / true_gradient.norm()).item()
        print(f"| `{name}` | {precision} | {errors[0]:.0e} | {errors[1]:.0e} |")
