# The probes' shared code. `Routine` in the ABI crate says how each part is entered.
#
# Every routine preserves all registers and the flags, and has unwind information that is right at each
# instruction. That information leads to the hooked function's caller, past the trampoline, which has none.

routine itt_acquire, 0
    into_rust {acquire}
    ret
end_routine itt_acquire

routine itt_enter_and_mark, 16
    save_scratch
    mark "rsp + SAVED + 16"
    jmp .Lenter
end_routine itt_enter_and_mark

routine itt_enter, 16
    save_scratch
.Lenter:
    record "[rsp + SAVED + 8]", 16, "ret 8"
end_routine itt_enter

routine itt_return_if_marked, 0
    save_scratch
    jump_unless_marked 0, .Lplain_return
    jmp .Lreturn
.Lplain_return:
    restore_scratch
    ret
end_routine itt_return_if_marked

    .globl itt_return
    .hidden itt_return
routine itt_return, 0
    save_scratch
.Lreturn:
    # An anchor will record the return itself.
    is_anchor "[rsp + SAVED]"
    jb .Lplain_return
    record {RETURN}, 0, ret
end_routine itt_return

routine itt_anchor_if_marked, 8
    save_scratch
    jump_unless_marked 8, .Lplain_jump
    jmp .Lanchor
.Lplain_jump:
    restore_scratch
    jump_to_pushed
end_routine itt_anchor_if_marked

routine itt_anchor, 8
    save_scratch
.Lanchor:
    jump_if_dormant .Lplain_jump
    # A chain of tail calls needs only the first anchor.
    mov rsi, [rsp + SAVED + 8]
    is_anchor rsi
    jb .Lplain_jump
    lea rcx, [rip + {anchored}]
    first_anchor edx
    cmp [rcx + 8 * rdx], rsi
    jne .Lsearch
.Lfound:
    shl edx, 4
    lea rcx, [rip + itt_anchors]
    add rdx, rcx
    mov [rsp - 8], rdx
    .cfi_remember_state
    restore_scratch
    # The anchor's call refills the slot of the return address, so stack arguments stay where they are.
    lea rsp, [rsp + 16]
    .cfi_def_cfa_offset 0
    jmp [rsp - 16 - SAVED - 8]
    .cfi_restore_state
.Lsearch:
    mov rax, [rcx + 8 * rdx]
    test rax, rax
    jnz 5f
    lock cmpxchg [rcx + 8 * rdx], rsi
    je .Lfound
5:  cmp rax, rsi
    je .Lfound
    # Steps through the 256 entries that share the high bits, until it is back at the first.
    inc dl
    first_anchor eax
    cmp al, dl
    jne .Lsearch
    record {RETURN_UNSEEN}, 8, jump_to_pushed
end_routine itt_anchor

routine itt_unanchor, 8
    save_scratch
2:  is_anchor "[rsp + SAVED + 8]"
    jae 1f
    shr edx, 4
    lea rcx, [rip + {anchored}]
    mov rax, [rcx + 8 * rdx]
    mov [rsp + SAVED + 8], rax
    mark "rsp + SAVED + 8"
    jmp 2b
1:  restore_scratch
    ret
end_routine itt_unanchor

# One anchor for each return address in use. They lie in the payload's own text, since unwinders look only
# in modules that the loader lists. At offsets 0 and 4 of an anchor nothing is pushed, and at 10 the return
# address is; either way that address is in the anchor's entry, which its `push` instruction points at.
    .text
    .p2align 4
    .globl itt_anchors
    .hidden itt_anchors
    .type itt_anchors, @function
itt_anchors:
    .cfi_startproc
    # libgcc tells frames apart by their CFA and this frame has no size, so the CFA is rsp + 8 and the
    # caller's rsp is stated separately: DW_CFA_val_expression rsp = rsp + (rip & 8).
    .cfi_escape 0x16, 7, 7, 0x77, 0, 0x80, 0, 0x38, 0x1a, 0x22
    # DW_CFA_expression rip at (a + 10) + *(u32 *)(a + 6), where a = rip & -16.
    .cfi_escape 0x10, 16, 13, 0x80, 0, 0x09, 0xf0, 0x1a, 0x23, 6, 0x12, 0x94, 4, 0x22, 0x23, 4
    .set entry, 0
    .rept 1 << {ANCHOR_BITS}
    call [rsp - 16]
    push [rip + {anchored} + entry]
    .if entry < 8 * {FIRST_SCRIPTED}
    .byte 0xe9
    .long itt_anchor_returned - . - 4
    .else
    .byte 0xe8
    .long itt_scripted_anchor_returned - . - 4
    .endif
    int3
    .set entry, entry + 8
    .endr
end_routine itt_anchors

routine itt_anchor_returned, 0
    save_scratch
    record {RETURN}, 0, ret
end_routine itt_anchor_returned

# The trampoline's place in its function is unknown here, so unwinders stop.
routine itt_callout, 0
    .cfi_undefined rip
    into_rust {callout}
    ret
end_routine itt_callout

    .globl itt_command
    .hidden itt_command
routine itt_command, 0
    .cfi_undefined rip
    into_rust {command}
    ret
end_routine itt_command

    .section .data.rel.ro, "aw"
    .p2align 3
    .globl itt_routines
    .hidden itt_routines
itt_routines:
    .quad itt_enter, itt_enter_and_mark, itt_return, itt_return_if_marked
    .quad itt_anchor, itt_anchor_if_marked, itt_unanchor, itt_callout
    .quad {find_object}, {iterate_modules}, itt_anchor_with_script
    .quad itt_service, itt_open_guard, itt_record_values, itt_mark, itt_is_marked, itt_expect, itt_is_expected
    .quad itt_is_last_return, {counts}
    # Relocating this word runs the resolver.
    .quad itt_resolver

    .section .init_array, "aw"
    .p2align 3
    .quad {as_constructor}

    .text
    .type itt_resolver, @gnu_indirect_function
itt_resolver:
    jmp {while_relocating}
