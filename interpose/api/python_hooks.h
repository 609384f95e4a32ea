#pragma once

namespace truepeak {

// In a Python interpreter that has not started yet, puts our sitecustomize first on PYTHONPATH.
// Done here and not by `truepeak run`, it also reaches interpreters whose launcher sets its own.
// The module takes itself off again.
void InjectPythonHooks();

}  // namespace truepeak
