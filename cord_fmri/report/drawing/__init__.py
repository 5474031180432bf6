"""The parts that plots are drawn from."""
