"""The files that a script writes."""

import pytest

from harness.facts.programs import ProgramRun, WrittenFile
from harness.programs.printed import Rounding
from harness.programs.written import Products


@pytest.mark.parametrize(
    ("name", "unread"),
    [("a.bin", []), ("out/a.bin", []), ("./out/a.bin", []), ("{}/out/a.bin", []), ("other/a.bin", ["out/a.bin"])],
)
def test_a_file_is_waived_by_its_name_or_any_spelling_of_its_path(tmp_path, monkeypatch, name, unread):
    monkeypatch.chdir(tmp_path)
    first, second = (ProgramRun(written=[WrittenFile(str(tmp_path / "out/a.bin"), one, None, None)]) for one in "12")
    products = Products(Rounding(), 0, [name.format(tmp_path)])
    products.compare(first, second, None)
    assert products.unread == unread
