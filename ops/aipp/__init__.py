"""AIPP image pre-processing."""
