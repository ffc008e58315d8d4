"""Measuring a trained agent: the score, probes, empowerment and goals."""
