"""Synthetic specimens with known landmarks, and a run of the whole job on them."""
