"""Gates for CI: thresholds on a result, and whether a new result is worse than an old one."""
