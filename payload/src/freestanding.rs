//! What the compiler expects of a C library. The linker exports none of it.

use core::arch::asm;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: the instruction only raises SIGILL.
    unsafe { asm!("ud2", options(noreturn)) }
}

core::arch::global_asm!(
    ".macro hidden_function name",
    ".globl \\name",
    ".hidden \\name",
    "\\name:",
    ".endm",
    "hidden_function memcpy",
    "mov rax, rdi",
    "mov rcx, rdx",
    "rep movsb",
    "ret",
    "hidden_function memset",
    "xchg eax, esi",
    "mov rsi, rdi",
    "mov rcx, rdx",
    "rep stosb",
    "mov rax, rsi",
    "ret",
    "hidden_function bcmp",
    "hidden_function memcmp",
    "xor eax, eax",
    "mov rcx, rdx",
    "repe cmpsb",
    "seta al",
    "sbb eax, 0",
    "ret",
    "hidden_function strlen",
    "xor eax, eax",
    "or rcx, -1",
    "repne scasb",
    "not rcx",
    "lea rax, [rcx - 1]",
    "ret",
    // The prebuilt `core` names it, though nothing here unwinds.
    "hidden_function rust_eh_personality",
    "ud2",
);
