"""Drivers for the real arm and camera."""
