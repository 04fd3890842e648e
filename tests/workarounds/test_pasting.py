"""Which of our definitions a user is given."""

import ast

from harness.fixes.pasting import pasted


def defined(expression):
    return [getattr(node, "name", None) or ast.unparse(node) for node in ast.parse(pasted([expression], "")).body]


def test_what_a_function_needs_comes_before_it():
    names = defined("inverse")
    assert names.index("MOST_COLUMNS = 32") < names.index("_eliminated") < names.index("inverse")
    assert names.index("DynamicSizeError") < names.index("fixed_size")


def test_an_attribute_is_not_taken_for_our_function_of_that_name():
    assert "functional.pad(" in pasted(["convolve"], "")
    assert "pad" not in defined("convolve")
