"""Poses, Procrustes alignment, warps and boundaries, in any dimension."""
