"""The compatibility report: one self-contained page, built from saved results alone."""
