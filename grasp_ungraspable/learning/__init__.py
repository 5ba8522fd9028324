"""Training and judging policies. The only package that imports torch."""
