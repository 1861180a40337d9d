"""The search of one image: candidate poses, refined side by side under the shape model, and the choice among them."""
