"""The grasp-ungraspable command."""
