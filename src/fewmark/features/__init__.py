"""What finders see of an image: gradients, or a pretrained network's tokens."""
