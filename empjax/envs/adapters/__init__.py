"""From other libraries' environments to a `Simulator`. There is one module for each kind of API."""
