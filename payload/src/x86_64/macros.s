# What the routines are made of.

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
    push r11
    .cfi_rel_offset r11, -16
    .irp register, r10, r9, r8, rdi, rsi, rdx, rcx, rax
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
    .cfi_restore r11
    popfq
    .cfi_def_cfa_register rsp
    restore rbp
    .cfi_restore rbp
.endm

.macro jump_if_dormant label
    cmp dword ptr [rip + {resident} + {DORMANT}], 0
    jne \label
.endm

# Leaves the thread's key in eax, its slot in rdx, and the process's tables in rcx.
.macro thread_slot
    mov rax, [rip + {identity_offset}]
    mov eax, fs:[rax]
    lea rcx, [rip + {process}]
    movzx edx, ax
    not eax
.endm

# Leaves a busy writer in rcx, its cursor in rsi and the time in edx:eax. With no writer to be had, it
# goes on at label 2. `slow_path` must follow, out of line.
.macro take_writer body_size
    thread_slot
    mov edx, [rcx + 4 * rdx + {CURRENT}]
    lea rcx, [rcx + rdx + {WRITERS}]
    cmp [rcx + {KEY}], eax
    jne 4f
    cmp byte ptr [rcx + {BUSY}], 0
    jne 4f
    mov byte ptr [rcx + {BUSY}], 1
    mov rsi, [rcx + {CURSOR}]
    lea rax, [rsi + \body_size]
    cmp rax, [rcx + {LIMIT}]
    jae 3f
    rdtsc
1:
.endm

.macro slow_path body_size
3:  mov byte ptr [rcx + {BUSY}], 0
4:  jump_if_dormant 2b
    mov esi, \body_size
    call itt_acquire
    test rcx, rcx
    jz 2b
    mov rsi, [rcx + {CURSOR}]
    jmp 1b
.endm

.macro write_head stack, kind:vararg
    mov [rsi], eax
    mov [rsi + 4], edx
    lea rax, [\stack]
    mov [rsi + {STACK_BYTE}], rax
    fingerprint rbp
    or eax, \kind
    mov [rsi + {KIND_BYTE}], eax
    add rsi, {RECORD_SIZE}
.endm

.macro publish
    mov [rcx + {CURSOR}], rsi
    mov rax, [rcx + {CHUNK}]
    sub esi, eax
    sub esi, {WORDS}
    mov [rax + {USED}], esi
    mov byte ptr [rcx + {BUSY}], 0
.endm

# Appends a record, then restores the scratch registers and runs `finish`. `depth` is the distance from
# the saved registers to the stack pointer that is recorded.
.macro record kind, depth, finish
    take_writer 0
    write_head "rsp + SAVED + \depth", \kind
    publish
2:  .cfi_remember_state
    restore_scratch
    \finish
    .cfi_restore_state
    slow_path 0
.endm

# Leaves in rdx the offset of `address` among the anchors, and sets the carry flag if it is one.
.macro is_anchor address
    lea rcx, [rip + itt_anchors]
    mov rdx, \address
    sub rdx, rcx
    cmp rdx, 16 << {ANCHOR_BITS}
.endm

.macro mark stack
    movzx eax, word ptr [\stack]
    lea rcx, [rip + {marked}]
    # Reading first keeps the line shared between cores.
    cmp byte ptr [rcx + rax], 0
    jne 9f
    mov byte ptr [rcx + rax], 1
9:
.endm

# Leaves in the register the index of the anchor at which the search for the address in esi starts.
.macro first_anchor register
    imul \register, esi, 0x61c88647
    shr \register, 32 - {ANCHOR_BITS}
    imul \register, \register, {FIRST_SCRIPTED}
    shr \register, {ANCHOR_BITS}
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
