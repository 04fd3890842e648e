"""The compatibility report is one self-contained page, built from saved results alone."""
