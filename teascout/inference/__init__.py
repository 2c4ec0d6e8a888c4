"""From a picture to its leaves: backends and the pipeline."""
