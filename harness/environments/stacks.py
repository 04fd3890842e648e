"""Make old shared libraries load on glibc 2.41 and later.

A library's PT_GNU_STACK header says whether it needs an executable stack. Up to torch 1.12, libtorch_cpu.so asks for
one by an accident of its build. Older glibc obliges, and 2.41 refuses to load the library.
"""

import shutil
from pathlib import Path

_EXECUTABLE = 1  # PF_X


def clear_executable_stacks(folder: Path) -> None:
    """Clear the flag in each library that has it. uv links files to its cache, so a copy takes the file's place."""
    draft = folder / "library.draft"
    for library in folder.glob("lib/**/*.so*"):
        if library.is_file() and (patch := _cleared_header(library)):
            offset, header = patch
            shutil.copy2(library, draft)
            with draft.open("r+b") as stream:
                stream.seek(offset)
                stream.write(header)
            draft.replace(library)


def _cleared_header(library: Path) -> tuple[int, bytes] | None:
    """Return the offset of a header that asks for an executable stack, and the bytes to put there."""
    # Every command imports this module, and only a build needs the parser.
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    with library.open("rb") as stream:
        try:
            elf = ELFFile(stream)
            headers = [segment.header for segment in elf.iter_segments()]
        except ELFError:  # another system's library, or no library at all
            return None
    for index, header in enumerate(headers):
        if header["p_type"] == "PT_GNU_STACK" and header["p_flags"] & _EXECUTABLE:
            header["p_flags"] &= ~_EXECUTABLE
            return elf["e_phoff"] + index * elf["e_phentsize"], elf.structs.Elf_Phdr.build(header)
    return None
