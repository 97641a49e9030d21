"""Training, for every architecture: batches, augmentation, losses, the loop and export."""
