"""Photos and video, aligned with sensor windows, to a diagnosis and its severity."""
