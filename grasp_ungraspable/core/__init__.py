"""Poses, the Panda, objects and the rig. Imports nothing from the other packages."""
