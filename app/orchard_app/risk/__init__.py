"""Each block's weather risk and each node's state, for the page, reports and alerts."""

from orchard_app.risk.board import RiskBoard
from orchard_app.risk.levels import LEVELS, BlockRisk, NodeState

__all__ = ["LEVELS", "BlockRisk", "NodeState", "RiskBoard"]
