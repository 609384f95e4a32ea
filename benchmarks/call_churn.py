"""usage: call_churn.py LIBRARY THREADS PAIRS_PER_THREAD; runs churn.c's main in this process."""

import ctypes
import os
import sys

arguments = [os.fsencode(word) for word in sys.argv[1:]]
argv = (ctypes.c_char_p * len(arguments))(*arguments)
sys.exit(ctypes.CDLL(sys.argv[1]).main(len(arguments), argv))
