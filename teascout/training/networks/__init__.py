"""The networks, as plain torch modules. Each takes uint8 BGR, height x width x channel."""
