"""The shape model: statistical and elastic modes, limits, and conditioning on observed points."""
