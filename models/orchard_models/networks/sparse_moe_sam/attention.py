"""Attention in which a query keeps only its best keys (Sparse-MoE-SAM, section 4.2)."""

import torch
from torch import Tensor, nn

from orchard_models.networks.blocks import to_grid, to_tokens


class SparseAttention(nn.Module):
    """Self-attention over a square grid, with SAM's relative positions.

    B photos, N = side² tokens, D channels. Every score is computed before the best are chosen,
    so this selects; it saves no arithmetic.
    """

    offsets: Tensor

    def __init__(self, width: int, heads: int, side: int, keep_share: float) -> None:
        super().__init__()
        self.heads, self.side = heads, side
        self.kept_keys = max(1, round(keep_share * side * side))
        self.temperature = 1.0  # Of the Gumbel noise, which acts in training only.
        self.entropy: Tensor | None = None  # Of the last training pass, in nats a query.
        places = torch.arange(side)
        self.register_buffer("offsets", places[:, None] - places + side - 1, persistent=False)
        self.qkv = nn.Linear(width, 3 * width)
        self.proj = nn.Linear(width, width)
        self.rel_pos_h = nn.Parameter(torch.zeros(2 * side - 1, width // heads))
        self.rel_pos_w = nn.Parameter(torch.zeros(2 * side - 1, width // heads))

    def forward(self, tokens: Tensor) -> Tensor:
        """Map (B, N, D) to (B, N, D)."""
        split = self.qkv(tokens).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        query, key, value = split.flatten(1, 2).unbind()  # Each (B * heads, N, D / heads).
        scores = (query * query.shape[-1] ** -0.5) @ key.transpose(1, 2)
        mixed = self.weigh(scores + self._position_scores(query)).to(value.dtype) @ value
        return self.proj(mixed.unflatten(0, (-1, self.heads)).transpose(1, 2).flatten(2))

    def _position_scores(self, query: Tensor) -> Tensor:
        """What each query makes of a key's offset in rows, plus of that in columns."""
        grid = query.unflatten(1, (self.side, self.side))
        by_row = torch.einsum("byxc,ykc->byxk", grid, self.rel_pos_h[self.offsets])
        by_column = torch.einsum("byxc,xkc->byxk", grid, self.rel_pos_w[self.offsets])
        return (by_row[..., None] + by_column[..., None, :]).flatten(3).flatten(1, 2)

    def weigh(self, scores: Tensor) -> Tensor:
        """Turn scores (..., N) into weights that sum to one over `kept_keys` keys."""
        if self.kept_keys == scores.shape[-1]:
            return self._softmax(scores)
        ranking = scores.detach().float()
        if self.training:  # Gumbel noise is -log(-log(u)) of a uniform draw.
            draws = torch.rand_like(ranking).clamp_min_(1e-20).log_().neg_().log_()
            ranking = ranking.sub(draws, alpha=self.temperature)
        chosen = ranking.topk(self.kept_keys, sorted=False).indices
        weights = self._softmax(scores.gather(-1, chosen))
        return torch.zeros_like(ranking).scatter(-1, chosen, weights)

    def _softmax(self, scores: Tensor) -> Tensor:
        log_weights = scores.float().log_softmax(-1)
        weights = log_weights.exp()
        self.entropy = -(weights * log_weights).sum(-1).mean() if self.training else None
        return weights


class SparseBlock(nn.Module):
    """A transformer block whose parts have the names that SAM's checkpoint gives them."""

    def __init__(self, width: int, heads: int, side: int, keep_share: float) -> None:
        super().__init__()
        self.layer_norm1 = nn.LayerNorm(width, eps=1e-6)
        self.attn = SparseAttention(width, heads, side, keep_share)
        self.layer_norm2 = nn.LayerNorm(width, eps=1e-6)
        self.mlp = nn.Sequential()
        self.mlp.add_module("lin1", nn.Linear(width, 4 * width))
        self.mlp.add_module("act", nn.GELU())
        self.mlp.add_module("lin2", nn.Linear(4 * width, width))

    def forward(self, grid: Tensor) -> Tensor:
        """Map (B, D, side, side) to the same shape."""
        tokens = to_tokens(grid)
        tokens = tokens + self.attn(self.layer_norm1(tokens))
        tokens = tokens + self.mlp(self.layer_norm2(tokens))
        return to_grid(tokens, grid)
