"""Fused kernels as PyTorch functions: plain tensors in and out, with autograd.

Each op has a plain-PyTorch twin, named ``*_reference``, which is its specification.
"""

from .adjacency import Adjacency
from .allocation import reuse_memory
from .attention import graph_attention
from .contrastive import info_nce, multi_similarity
from .gaussian import gaussian_sample_kl
from .native import backend_info, use_reference
from .negatives import NegativeSampler, sample_negatives
from .relational import TypedEdges, relational_sum
from .search import rank_of, topk_similarity
from .transe import TransEAdam, transe_margin_loss

__all__ = [
    "Adjacency",
    "NegativeSampler",
    "TransEAdam",
    "TypedEdges",
    "backend_info",
    "gaussian_sample_kl",
    "graph_attention",
    "info_nce",
    "multi_similarity",
    "rank_of",
    "relational_sum",
    "reuse_memory",
    "sample_negatives",
    "topk_similarity",
    "transe_margin_loss",
    "use_reference",
]
