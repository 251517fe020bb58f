//! What generated trampolines and the payload's routines expect of each other.

/// The payload's entry points, in the order of its table. Each preserves every register and the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    /// Called with a record kind pushed, which it pops. Records it with the stack pointer above that.
    Enter,
    /// `Enter`, and marks the return address so that the functions this one jumps to report their return.
    EnterAndMark,
    /// Jumped to in place of `ret`.
    Return,
    /// `Return`, but records only if the return address is marked.
    ReturnIfMarked,
    /// Jumped to with a target pushed. Goes there so that the target returns through the payload.
    Anchor,
    /// `Anchor` if the return address is marked; otherwise a plain jump.
    AnchorIfMarked,
    /// Called at a function's entry. Puts back the real return address, and marks it.
    Unanchor,
    /// Called below the red zone with a value and then a [`Callout`] pushed.
    Callout,
}

impl Routine {
    pub const COUNT: usize = Self::Callout as usize + 1;
}

/// Why a trampoline calls into the payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u64)]
pub enum Callout {
    /// The loader has changed its list of modules.
    Loader,
    /// An unwinder is about to land. The value is the place of the landing address on the new stack.
    Unwind,
    /// `longjmp` is about to load the value into the stack pointer.
    LongJump,
    /// A system call is next. If the payload makes it itself, it returns [`SKIP_SYSTEM_CALL`] bytes later.
    SystemCall,
}

pub const RED_ZONE: u8 = 128;

/// The distance between a system call callout's two continuations: the size of a short jump.
pub const SKIP_SYSTEM_CALL: u64 = 2;

/// The system calls that the payload must see.
pub mod system_call {
    pub const RT_SIGACTION: u32 = 13;
    pub const CLONE: u32 = 56;
    pub const VFORK: u32 = 58;
    pub const EXECVE: u32 = 59;
    pub const EXIT: u32 = 60;
    pub const EXIT_GROUP: u32 = 231;
    pub const EXECVEAT: u32 = 322;
    pub const CLONE3: u32 = 435;

    pub const WATCHED: [u32; 8] = [RT_SIGACTION, CLONE, VFORK, EXECVE, EXIT, EXIT_GROUP, EXECVEAT, CLONE3];
}

/// The start of a module's trampolines. The code follows, and then the [`Origin`]s.
#[repr(C)]
pub struct TrampolineHeader {
    pub routines: [u64; Routine::COUNT],
    /// The address of the module's code.
    pub code: u64,
    /// The offset of the first `Origin` from this header.
    pub origins: u32,
    pub origin_count: u32,
}

/// Says which place in the module the trampoline code from `offset` on stands for, so that a signal that
/// arrives there can be shown to the program, and to unwinders, in the program's own terms.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    /// From the header.
    pub offset: u32,
    /// From the module's code.
    pub original: u32,
    /// Bytes that the trampoline has pushed at this point.
    pub pushed: u16,
    pub flags: u16,
}

impl Origin {
    /// A moved instruction of the program starts here.
    pub const MOVED: u16 = 1;
    /// The original place was overwritten, so whoever wants to continue there must continue here.
    pub const REPLACES: u16 = 2;
}
