"""The master's settings and decisions. "Marks" are a Node's labels, annotations, extended resources and taints.

objects and rule_book hold the inputs, wanted turns them into marks, and update compares those with a Node.
state ties them to the label guard. Nothing here does I/O or reads the clock.
"""
