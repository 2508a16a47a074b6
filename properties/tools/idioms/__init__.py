"""Records what the front ends write. To add a layer, add a line to `layers`, `functions` or `version_1`."""
