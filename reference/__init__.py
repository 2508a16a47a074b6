"""The reference importer and shape inferencer."""
