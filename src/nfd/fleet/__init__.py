"""The hardware and software of a fleet as typed values, and the nodes that differ from their peers."""
