"""From poses to guarded targets: the code that training and the robot share."""
