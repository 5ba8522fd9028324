"""Training and judging RMA² and its baselines on the tabletop tasks."""
