# The probes' shared code. `Routine` in the ABI crate says how each part is entered.
#
# Every routine preserves all registers and the flags, and has unwind information that is right at each
# instruction. That information leads to the hooked function's caller, past the trampoline, which has none.

.macro routine name, depth
    .text
    .p2align 4
    .type \name, @function
\name:
    .cfi_startproc
    .cfi_def_cfa_offset 8 + \depth
.endm

.macro end_routine name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro save register
    push \register
    .cfi_adjust_cfa_offset 8
.endm

.macro restore register
    pop \register
    .cfi_adjust_cfa_offset -8
.endm

# lahf and sahf are many times faster than pushf and popf.
.set SAVED, 40
.macro save_scratch
    save rax
    lahf
    seto al
    save rax
    save rcx
    save rdx
    save rsi
.endm

.macro restore_scratch
    restore rsi
    restore rdx
    restore rcx
    restore rax
    add al, 0x7f
    sahf
    restore rax
.endm

# Leaves a hash of the callee-saved registers in the top bits of eax. Uses edx.
.macro fingerprint frame_pointer
    lea eax, [rbx + 2 * \frame_pointer]
    lea edx, [r12 + 2 * r13]
    lea eax, [rax + 4 * rdx]
    lea edx, [r14 + 2 * r15]
    lea eax, [rdx + 8 * rax]
    imul eax, eax, 0x61c88647
    and eax, -(1 << {KIND_BITS})
.endm

# Calls a Rust function with the address of the saved registers and their fingerprint. The payload is
# built for plain SSE2, which leaves the upper halves of the vector registers alone.
.macro into_rust function
    save rbp
    .cfi_rel_offset rbp, 0
    mov rbp, rsp
    .cfi_def_cfa_register rbp
    pushfq
    cld
    .irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
    push \register
    .endr
    mov rdi, rsp
    mov rsi, [rbp]
    fingerprint rsi
    mov esi, eax
    sub rsp, 256
    and rsp, -16
    .irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movaps [rsp + 16 * \i], xmm\i
    .endr
    call \function
    .irp i, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movaps xmm\i, [rsp + 16 * \i]
    .endr
    lea rsp, [rbp - 80]
    .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    pop \register
    .endr
    popfq
    .cfi_def_cfa_register rsp
    restore rbp
    .cfi_restore rbp
.endm

.macro jump_if_dormant label
    cmp dword ptr [rip + {resident} + {DORMANT}], 0
    jne \label
.endm

# Appends a record, then restores the scratch registers and runs `finish`. `depth` is the distance from
# the saved registers to the stack pointer that is recorded.
.macro record kind, depth, finish
    mov rax, [rip + {identity_offset}]
    mov eax, fs:[rax]
    lea rcx, [rip + {process}]
    movzx edx, ax
    mov edx, [rcx + 4 * rdx + {CURRENT}]
    lea rcx, [rcx + rdx + {WRITERS}]
    not eax
    cmp [rcx + {KEY}], eax
    jne 4f
    cmp byte ptr [rcx + {BUSY}], 0
    jne 4f
    mov byte ptr [rcx + {BUSY}], 1
    mov rsi, [rcx + {CURSOR}]
    cmp rsi, [rcx + {LIMIT}]
    jae 3f
    rdtsc
1:  mov [rsi], eax
    mov [rsi + 4], edx
    lea rax, [rsp + SAVED + \depth]
    mov [rsi + {STACK_BYTE}], rax
    fingerprint rbp
    or eax, \kind
    mov [rsi + {KIND_BYTE}], eax
    add rsi, {RECORD_SIZE}
    mov [rcx + {CURSOR}], rsi
    mov rax, [rcx + {CHUNK}]
    sub esi, eax
    sub esi, {WORDS}
    mov [rax + {USED}], esi
    mov byte ptr [rcx + {BUSY}], 0
2:  .cfi_remember_state
    restore_scratch
    \finish
    .cfi_restore_state
3:  mov byte ptr [rcx + {BUSY}], 0
4:  jump_if_dormant 2b
    call itt_acquire
    test rcx, rcx
    jz 2b
    mov rsi, [rcx + {CURSOR}]
    jmp 1b
.endm

# Leaves in rdx the offset of `address` among the anchors, and sets the carry flag if it is one.
.macro is_anchor address
    lea rcx, [rip + itt_anchors]
    mov rdx, \address
    sub rdx, rcx
    cmp rdx, 16 << {ANCHOR_BITS}
.endm

.macro mark depth
    movzx eax, word ptr [rsp + SAVED + \depth]
    lea rcx, [rip + {marked}]
    # Reading first keeps the line shared between cores.
    cmp byte ptr [rcx + rax], 0
    jne 9f
    mov byte ptr [rcx + rax], 1
9:
.endm

.macro jump_unless_marked depth, label
    movzx eax, word ptr [rsp + SAVED + \depth]
    lea rcx, [rip + {marked}]
    cmp byte ptr [rcx + rax], 0
    je \label
.endm

# Goes to the target on top of the stack. The red zone keeps it safe from signals once it is popped.
.macro jump_to_pushed
    lea rsp, [rsp + 8]
    .cfi_adjust_cfa_offset -8
    jmp [rsp - 8]
.endm

routine itt_acquire, 0
    into_rust {acquire}
    ret
end_routine itt_acquire

routine itt_enter_and_mark, 16
    save_scratch
    mark 16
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
    imul edx, esi, 0x61c88647
    shr edx, 32 - {ANCHOR_BITS}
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
    imul eax, esi, 0x61c88647
    shr eax, 32 - {ANCHOR_BITS}
    cmp al, dl
    jne .Lsearch
    record {RETURN_UNSEEN}, 8, jump_to_pushed
end_routine itt_anchor

routine itt_unanchor, 8
    save_scratch
    is_anchor "[rsp + SAVED + 8]"
    jae 1f
    shr edx, 4
    lea rcx, [rip + {anchored}]
    mov rax, [rcx + 8 * rdx]
    mov [rsp + SAVED + 8], rax
    mark 8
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
    .byte 0xe9
    .long itt_anchor_returned - . - 4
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
    .quad {find_object}, {iterate_modules}
    # Relocating this word runs the resolver.
    .quad itt_resolver

    .section .init_array, "aw"
    .p2align 3
    .quad {as_constructor}

    .text
    .type itt_resolver, @gnu_indirect_function
itt_resolver:
    jmp {while_relocating}
