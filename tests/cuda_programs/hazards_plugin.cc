// Calls back into hazards.cc while the loader's lock is held.

extern "C" void InConstructor();

[[gnu::constructor]] static void Construct() { InConstructor(); }
