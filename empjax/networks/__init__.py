"""The networks that agents, methods and the evaluator are built from, and their optimiser."""
