"""Measuring a rig: its camera, bin and arm."""
