"""Finds the mistakes in what rules and baselines test, which are mistakes under any settings of the master.

The master refuses what is an error here, and `nfd.lint` shows it in the user's file. `names`, `terms` and `values`
check the matchers against the built-in features, and `templates` checks what a template reads and prints.
"""
