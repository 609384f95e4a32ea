// Every kind of series, in the order in which reports show them: the host's, then a device's.
// ledger/model/series.h includes these rows and explains their columns. The file is in this package
// so that Python reads the same rows, also where no recorder is loaded.
{"host.heap", {0}, kHasTotal | kHasScopes | kAlwaysMeasured},
{"host.mapped", {1}, kHasTotal | kHasScopes | kAlwaysMeasured},
{"host.shared", {2}, kHasTotal | kHasScopes | kAlwaysMeasured},
{"host.tensors", {3}, kHasTotal | kHasScopes},
{"host.pinned", {4}, kHasTotal | kHasScopes},
{"host.resident", {5}, kIsSampled},
{"cuda.used", {6, 10}, kHasTotal | kHasScopes},
{"cuda.allocated", {7, 10}, kHasScopes},
{"cuda.reserved", {8, 10}, kHasTotal},
{"cuda.driver", {9, 10}, kHasTotal},
{"cuda.managed", {10, 10}, kHasScopes},
{"cuda.active", {11, 10}, kIsSampled},
{"cuda.inactive", {12, 10}, kIsSampled},
{"cuda.process", {13, 10}, kIsSampled | kHasTotal},
{"cuda.unattributed", {14, 10}, kIsSampled},
{"cuda.free", {15, 10}, kIsSampled},
