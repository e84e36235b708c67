"""A simulated school whose truth is known: for the demo, the tests and the benchmarks."""

from trainer.simulator.run import Simulation, Truth, simulate, simulate_chunks
from trainer.simulator.school import School

__all__ = ["School", "Simulation", "Truth", "simulate", "simulate_chunks"]
