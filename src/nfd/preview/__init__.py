"""Evaluates rules as the master does, to explain and preview its decisions. It returns values and never writes."""
