import subprocess
import sys

import callboard


def test_every_exported_name_and_returned_type_can_be_imported():
    returned = "Group GroupBlock Job JobInfo Outcome Runtime Schedule Session Task Team Wait"
    for name in [*callboard.__all__, *returned.split(), "TicketInfo"]:
        assert getattr(callboard, name).__name__.endswith(name)


def test_a_submodule_needs_no_import_of_its_own():
    program = "import callboard; callboard.copies.export, callboard.sync.connect"
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
