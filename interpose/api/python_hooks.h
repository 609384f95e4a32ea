#pragma once

namespace truepeak {

// In a Python interpreter that has not started yet, puts our sitecustomize first on PYTHONPATH.
// Doing this in the process, and not in `truepeak run`, also covers launchers that overwrite that
// variable. sitecustomize removes its folder from the variable again.
void InjectPythonHooks();

}  // namespace truepeak
