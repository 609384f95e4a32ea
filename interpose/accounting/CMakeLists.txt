add_library(truepeak_accounting OBJECT)
truepeak_add_folders(truepeak_accounting BATCHED .)
target_link_libraries(truepeak_accounting PUBLIC truepeak_wire PRIVATE truepeak_recorder_ledger)
truepeak_guest_code(truepeak_accounting)

# The standard containers allocate from arena.cc, and call its ledger_give_up instead of throwing.
foreach(operator _Znwm _ZdlPv _ZdlPvm)
  target_link_options(truepeak_accounting INTERFACE LINKER:--wrap=${operator})
endforeach()
# Any of these functions would link in the exception runtime, which takes 72 KiB of the program's
# heap. The last one does not throw, and only std::get_deleter needs it.
foreach(thrower
    _ZSt17__throw_bad_allocv _ZSt28__throw_bad_array_new_lengthv _ZSt25__throw_bad_function_callv
    _ZSt20__throw_length_errorPKc _ZSt19__throw_logic_errorPKc _ZSt20__throw_out_of_rangePKc
    _ZSt24__throw_out_of_range_fmtPKcz _ZNSt19_Sp_make_shared_tag5_S_eqERKSt9type_info)
  target_link_options(truepeak_accounting INTERFACE
    LINKER:--wrap=${thrower} LINKER:--defsym=__wrap_${thrower}=ledger_give_up)
endforeach()
