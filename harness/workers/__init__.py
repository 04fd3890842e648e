"""Code that runs beside the libraries under test: Python 3.7 and later, the standard library and numpy.

Workers observe and never judge. They return the records of harness.facts.
"""

from typing import Any, Dict

Json = Dict[str, Any]
