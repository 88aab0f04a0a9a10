"""Figures and result files."""
