"""Far ends for the real drivers: a franka-interface backed by the twin, and franky-sim."""
