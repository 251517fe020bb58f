# The routines that scripts call. r11 points at the hooked function's return address, so that is where
# their unwind information leads.

.macro script_routine name
    routine \name, 0
    .cfi_def_cfa r11, 8
.endm

# Leaves in rcx the entry for this stack pointer in the table of expected returns.
.macro expected_entry
    mov eax, r11d
    shr eax, 3
    movzx eax, ax
    lea rcx, [rip + {expected}]
    lea rcx, [rcx + 8 * rax]
.endm

script_routine itt_service
    call itt_serve
    ret
end_routine itt_service

routine itt_serve, 0
    into_rust {serve}
    ret
end_routine itt_serve

script_routine itt_open_guard
    thread_slot
    cmp [rcx + 4 * rdx + {FAULTS_ALLOWED}], eax
    mov esi, {OPEN_GUARD}
    jne itt_service
    xor eax, eax
    ret
end_routine itt_open_guard

script_routine itt_record_values
    push rdi
    push r8
    mov rdi, rax
    movzx r8d, word ptr [rdi + {VALUE_WORDS}]
    shl r8d, 3
    take_writer r8
    write_head r11, [rdi + {VALUE_KIND}]
    xor edx, edx
    jmp 6f
5:  mov rax, [rdi + rdx + {VALUES_SIZE}]
    mov [rsi + rdx], rax
    add edx, 8
6:  cmp edx, r8d
    jb 5b
    add rsi, r8
    publish
2:  pop r8
    pop rdi
    ret
    slow_path r8d
end_routine itt_record_values

script_routine itt_mark
    mark r11
    ret
end_routine itt_mark

script_routine itt_is_marked
    movzx eax, word ptr [r11]
    lea rcx, [rip + {marked}]
    movzx eax, byte ptr [rcx + rax]
    ret
end_routine itt_is_marked

# An entry that two calls have wanted at once holds -1 for good, and lets every return through.
script_routine itt_expect
    expected_entry
    xor eax, eax
    lock cmpxchg [rcx], r11
    je 1f
    mov qword ptr [rcx], -1
1:  ret
end_routine itt_expect

script_routine itt_is_expected
    expected_entry
    mov rax, [rcx]
    cmp rax, r11
    jne 1f
    xor edx, edx
    lock cmpxchg [rcx], rdx
    ret
1:  shr rax, 63
    ret
end_routine itt_is_expected

script_routine itt_is_last_return
    is_anchor [r11]
    setae al
    movzx eax, al
    ret
end_routine itt_is_last_return

# The script's address is replaced by that of an anchor, or of `itt_past_anchor`.
routine itt_anchor_with_script, 16
    call itt_choose_anchor
    lea rsp, [rsp + 24]
    .cfi_def_cfa_offset 0
    jmp [rsp - 24]
end_routine itt_anchor_with_script

routine itt_choose_anchor, 0
    into_rust {choose_anchor}
    ret
end_routine itt_choose_anchor

    .globl itt_past_anchor
    .hidden itt_past_anchor
routine itt_past_anchor, -8
    lea rsp, [rsp - 8]
    .cfi_adjust_cfa_offset 8
    jmp [rsp - 8]
end_routine itt_past_anchor

# Called by an anchor that has a script, and returns into that script instead.
routine itt_scripted_anchor_returned, 8
    call itt_find_script
    ret
end_routine itt_scripted_anchor_returned

routine itt_find_script, 0
    into_rust {find_script}
    ret
end_routine itt_find_script

# bool (destination, length, source). A fault sends it to the recovery.
    .globl itt_guarded_copy, itt_guarded_load, itt_guarded_recovery
    .hidden itt_guarded_copy, itt_guarded_load, itt_guarded_recovery
routine itt_guarded_copy, 0
    mov rcx, rsi
    mov rsi, rdx
    xor eax, eax
itt_guarded_load:
    rep movsb
    inc eax
itt_guarded_recovery:
    ret
end_routine itt_guarded_copy
