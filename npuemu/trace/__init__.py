"""The record of a launch, and its analysis."""
