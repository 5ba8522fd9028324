"""The MuJoCo twin: scenes, batched tasks, randomization and depth rendering."""
