"""The papers' nine worlds. docs/worlds.md gives their rules."""

#: Each world's module and class, by name.
WORLDS = {
    "password": "password.Password",
    "t_maze": "t_maze.TMaze",
    "agent_observation": "agent_observation.AgentObservation",
    "room": "rooms.Room",
    "noisy_room": "rooms.NoisyRoom",
    "gray_room": "rooms.GrayRoom",
    "noisy_gray_room": "rooms.NoisyGrayRoom",
    "plus": "plus.Plus",
    "push": "push.Push",
}
