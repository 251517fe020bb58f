    .text
    .p2align 4
    .globl itt_signal_thunks
    .hidden itt_signal_thunks
    .type itt_signal_thunks, @function
itt_signal_thunks:
    .cfi_startproc
    .set index, 0
    .rept {THUNKS}
    mov eax, offset index
    jmp .Larrive
    .p2align 4
    .set index, index + 1
    .endr
.Larrive:
    mov rcx, rsp
    .irp register, rdi, rsi, rdx
    push \register
    .cfi_adjust_cfa_offset 8
    .endr
    mov esi, eax
    call {arrive}
    .irp register, rdx, rsi, rdi
    pop \register
    .cfi_adjust_cfa_offset -8
    .endr
    mov r11, rax
    xor eax, eax
    jmp r11
    .cfi_endproc
    .size itt_signal_thunks, . - itt_signal_thunks

# DW_CFA_expression: the register is saved at rsp + offset.
.macro saved_at register, offset
    .cfi_escape 0x10, \register, 3, 0x77, (\offset) & 0x7f | 0x80, (\offset) >> 7
.endm

    .p2align 4
    .cfi_startproc simple
    .cfi_signal_frame
    # DW_CFA_def_cfa_expression: the stack pointer that unwinders are shown.
    .cfi_escape 0x0f, 4, 0x77, {SHOWN_SP} & 0x7f | 0x80, {SHOWN_SP} >> 7, 0x06
    saved_at 7, {SHOWN_SP}
    saved_at 16, {SHOWN_PC}
    .set slot, {REGISTERS}
    .irp register, 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2
    saved_at \register, slot
    .set slot, slot + 8
    .endr
    # Unwinders look up the byte before a return address.
    nop
    .globl itt_signal_restorer
    .hidden itt_signal_restorer
    .type itt_signal_restorer, @function
itt_signal_restorer:
    lea rdi, [rsp - 8]
    call {depart}
    .globl itt_plain_restorer
    .hidden itt_plain_restorer
itt_plain_restorer:
    mov eax, {RT_SIGRETURN}
    syscall
    .cfi_endproc
    .size itt_signal_restorer, . - itt_signal_restorer
