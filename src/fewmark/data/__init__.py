"""What is labelled: schemes, specimens and checks on them."""
