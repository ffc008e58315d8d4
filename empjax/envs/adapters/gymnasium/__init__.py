"""Gymnasium environments. They run on the host, and the compiled loop calls back to them."""
