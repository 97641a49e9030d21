"""Sparse-MoE-SAM: lesion masks from sparse attention and mixtures of experts."""

# Each mixture's experts, in the order of the `routing` output.
EXPERTS = {
    "neck": ("standard", "dilated_2", "dilated_4", "separable"),
    "coarse": ("standard", "dilated_6", "separable", "group_norm"),
    "fine": ("edges", "residual", "contours"),
}
EXPERT_NAMES = tuple(f"{mixture}/{name}" for mixture, names in EXPERTS.items() for name in names)
