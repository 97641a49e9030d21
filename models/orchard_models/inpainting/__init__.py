"""A small diffusion model that closes the gaps in a picture of a fruit's skin."""
