"""Names for the values that pass between the parts of the library."""

from typing import Any

import jax

#: Arrays, nested in any containers that JAX knows.
PyTree = Any
#: A NumPy or JAX array, or a number.
ArrayLike = Any
#: A JAX random key.
Key = jax.Array

#: What an environment shows: an array, or a dict or tuple of arrays.
Observation = PyTree
#: An environment's own state. Agents and posteriors never see it.
WorldState = PyTree
#: An environment's parameters, such as gymnax's `EnvParams`.
EnvParams = PyTree
#: An environment as the user gives it. An adapter turns it into a `Simulator`.
Environment = Any
#: A gymnax or Gymnasium space.
Space = Any

#: The weights of a network, or of several by name.
Params = PyTree
#: All that a method keeps between iterations, such as its optimiser's state.
LearnerState = PyTree
#: Scalars that a method reports for one iteration, by name.
Metrics = dict[str, jax.Array]
#: One line of metrics.jsonl.
Line = dict[str, Any]
#: The content of a JSON file, such as result.json.
Json = dict[str, Any]
