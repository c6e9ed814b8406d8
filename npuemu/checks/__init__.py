"""Findings, and the checks that produce them."""
