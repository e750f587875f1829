"""Telling a new post from a duplicate, an edit or a delete of an earlier one."""
