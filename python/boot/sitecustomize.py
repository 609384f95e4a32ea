"""Starts truepeak's automatic steps, then makes way for the program's own sitecustomize.

libtruepeak.so puts this folder on PYTHONPATH in every interpreter that a job starts, however old,
so this file keeps to syntax that Python 2 can read too.
"""

import os
import sys


def _leave_the_paths(folder):
    # type: (str) -> None
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    first, _, rest = os.environ.get("PYTHONPATH", "").partition(os.pathsep)
    if os.path.abspath(first) != folder:
        return
    if rest:
        os.environ["PYTHONPATH"] = rest
    else:
        del os.environ["PYTHONPATH"]


def _install_hooks(package_parent):
    # type: (str) -> None
    # The bundled package wins over an installed one, because it matches the recorder.
    sys.path.insert(0, package_parent)
    try:
        import truepeak._auto

        truepeak._auto.install()
    except Exception as error:
        sys.stderr.write("truepeak: no automatic steps: " + repr(error) + "\n")
    finally:
        sys.path.remove(package_parent)


_folder = os.path.dirname(os.path.abspath(__file__))
_leave_the_paths(_folder)
if sys.hexversion >= 0x03080000:
    _install_hooks(os.path.dirname(_folder))

# Import the program's own sitecustomize; if there is none, `site` expects the ImportError. The
# variable keeps this module alive, since Python 2 would otherwise clear its globals.
_this_module = sys.modules.pop(__name__)
__import__(__name__)
