"""The periodic trainer: from an engine's log, through a cache and a gate, to the model store."""
