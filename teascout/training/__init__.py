"""Networks, losses, augmentation and forest growing. Needs the `train` extra."""
