"""What runs on the devices: many runs of one layout, side by side in slots."""
