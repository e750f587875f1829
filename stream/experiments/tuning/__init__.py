"""Choosing parameters on an earlier period, and reporting on a later one."""
