"""Layers that several architectures share. B photos, N queries, M keys, C channels."""

from torch import Tensor, nn
from torch.nn import functional


def to_tokens(grid: Tensor) -> Tensor:
    """(B, C, H, W) -> (B, H * W, C)."""
    return grid.flatten(2).transpose(1, 2)


def to_grid(tokens: Tensor, like: Tensor) -> Tensor:
    """(B, H * W, C) -> (B, C, H, W), with the height and width of `like`."""
    return tokens.transpose(1, 2).unflatten(2, like.shape[2:])


def resize(grid: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(grid, size=like.shape[2:], mode="bilinear")


def conv_block(
    inputs: int, outputs: int, kernel: int = 1, *, groups: int = 1, dilation: int = 1
) -> nn.Sequential:
    padding = dilation * (kernel // 2)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, 1, padding, dilation, groups, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def separable_block(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(conv_block(inputs, inputs, 3, groups=inputs), conv_block(inputs, outputs))


class FeedForward(nn.Sequential):
    """A pre-norm MLP; the caller adds the residual."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__(
            nn.LayerNorm(width), nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width)
        )


class Attention(nn.Module):
    """Multi-head attention from queries (B, N, C) to a context (B, M, context_width)."""

    def __init__(
        self, width: int, heads: int, context_width: int | None = None, scale: float | None = None
    ) -> None:
        super().__init__()
        self.heads = heads
        self.scale = scale or (width // heads) ** -0.5
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(context_width or width, width)
        self.value = nn.Linear(context_width or width, width)
        self.out = nn.Linear(width, width)

    def forward(self, queries: Tensor, context: Tensor, bias: Tensor | None = None) -> Tensor:
        """`bias` is added to the scores, (B, heads, N, M) or broadcast to that."""
        attended = functional.scaled_dot_product_attention(
            self._split(self.query(queries)),
            self._split(self.key(context)),
            self._split(self.value(context)),
            attn_mask=bias,
            scale=self.scale,
        )
        return self.out(attended.transpose(1, 2).flatten(2))

    def shares(self, queries: Tensor, context: Tensor, bias: Tensor | None = None) -> Tensor:
        """The attention weights that `forward` applies, (B, heads, N, M)."""
        keys = self._split(self.key(context)).transpose(2, 3)
        scores = self._split(self.query(queries)) @ keys * self.scale
        return (scores if bias is None else scores + bias).softmax(-1)

    def _split(self, tokens: Tensor) -> Tensor:
        return tokens.unflatten(2, (self.heads, -1)).transpose(1, 2)  # (B, heads, N, C / heads)


class CrossBlock(nn.Module):
    """Queries read a context, then pass an MLP. Queries never see each other."""

    def __init__(self, width: int, heads: int, hidden: int, scale: float | None = None) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = Attention(width, heads, scale=scale)
        self.mlp = FeedForward(width, hidden)

    def forward(self, queries: Tensor, context: Tensor) -> Tensor:
        queries = queries + self.attention(self.norm(queries), context)
        return queries + self.mlp(queries)
