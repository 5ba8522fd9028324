"""From depth images to object poses."""
