#pragma once

namespace truepeak {

// In a Python interpreter that has not started yet, puts our sitecustomize first on PYTHONPATH.
// Unlike `truepeak run`, this also reaches interpreters whose launcher sets that variable itself.
// sitecustomize takes its folder off again.
void InjectPythonHooks();

}  // namespace truepeak
