"""The papers' nine worlds. docs/worlds.md gives their rules."""
