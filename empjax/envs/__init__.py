"""Environments, as the rest of the library sees them. Start at task.py."""
