"""The contacts and events of a step.

Export notes them cheaply, and Python makes arrays of them when asked.
"""
