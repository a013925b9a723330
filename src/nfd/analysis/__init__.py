"""Answers for the operator: questions in, values out. Nothing here writes to a cluster or knows a terminal."""
